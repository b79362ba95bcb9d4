"""Types the manual's commands into bash."""

import os
import re
import sys
from contextlib import ExitStack

from .examples import commands
from .programs import Program
from .servers import Server

SERVERS = re.compile(r"flask run|gunicorn ")


class Terminal(ExitStack):
    """A server that a command starts takes a free port, and runs until the terminal is closed."""

    def __init__(self, folder, **env):
        super().__init__()
        self.folder, self._sourced = folder, []
        self.server = Server()
        self.push(self.server)
        self.env = {
            "PATH": os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]]),
            "FLASK_RUN_PORT": str(self.server.port),
            "GUNICORN_CMD_ARGS": f"--bind 127.0.0.1:{self.server.port} --no-control-socket",
            **env,
        }

    def start(self, text):
        script = "\n".join([*self._sourced, text])
        return self.enter_context(Program(["bash", "-ec", script], self.env, self.folder))

    def type(self, text):
        """Returns what the command printed."""
        program = self.start(text)
        if SERVERS.match(text):
            program.wait_for_port(self.server.port)
        else:
            assert program.wait() == 0, program.out + program.err
        if text.startswith(". "):
            self._sourced.append(text)
        return program.out + program.err

    def run_command(self, command):
        command.succeeded(output := self.type(command.text))
        return output

    def run(self, block):
        return "".join(map(self.run_command, commands(block)))
