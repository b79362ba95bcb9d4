"""Runs the manual's code blocks as they are printed, and records which of their lines ran.

A test names its blocks with `@pytest.mark.example(address, ...)`, and gets them from the `blocks`
fixture. It fails unless each statement or command in them has run by its end.
"""

import ast
import re
import shlex
import subprocess
from dataclasses import dataclass

from jinja2 import DictLoader

from .manual import PAGES, Block, all_blocks

_ran = set()  # of (page, line)


def forget_what_ran():
    _ran.clear()


def note(page, line):
    _ran.add((page, line))


def lines_not_run(block):
    if block.language == "python":
        lines = {node.lineno for node in ast.walk(_parse(block)) if isinstance(node, ast.stmt)}
    elif block.language == "console":
        lines = {command.line for command in commands(block)}
    else:
        lines = {block.line}
    return [f"{block.page}:{line}" for line in sorted(lines) if (block.page, line) not in _ran]


# Python


def _parse(block):
    return ast.increment_lineno(ast.parse(block.text), block.line - 1)


class _NoteEachStatement(ast.NodeTransformer):
    def __init__(self, page):
        self.page = page

    def visit(self, node):
        self.generic_visit(node)
        if not isinstance(node, ast.stmt):
            return node
        return [ast.parse(f"__note__({self.page!r}, {node.lineno})").body[0], node]


def run_python(block, names):
    """`names` is what the reader has around the block, and gains what the block defines."""
    assert block.language == "python", block
    names["__note__"] = note
    tree = _NoteEachStatement(block.page).visit(_parse(block))
    exec(compile(tree, str(PAGES[block.page]), "exec"), names)


# Commands and their output


@dataclass
class Command:
    block: Block
    line: int
    text: str
    output: str

    def succeeded(self, output):
        _require_lines(self.output, output)
        note(self.block.page, self.line)


def commands(block):
    assert block.language == "console" and block.text.startswith("$ "), block
    return [
        Command(block, block.line + block.text.count("\n", 0, found.start()), *found.groups())
        for found in re.finditer(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block.text, re.MULTILINE)
    ]


def run_flask(block, app, site=None):
    """Runs `flask` commands in this process, with `site` in place of https://example.com."""
    for command in commands(block):
        program, *args = shlex.split(command.text, comments=True)
        args = [site if arg == "https://example.com" else arg for arg in args]
        assert program == "flask" and not any("://" in arg and arg != site for arg in args)
        result = app.test_cli_runner().invoke(args=args, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        command.succeeded(result.output)
    return result


def require_output(block, output):
    """For a block that shows output."""
    _require_lines(block.text, output)
    note(block.page, block.line)


def _require_lines(printed, real):
    """Each printed line is among the real ones, in order. Only numbers may differ."""
    wanted, rest = (iter(re.sub(r"\d+(,\d{3})*", "0", t).splitlines()) for t in (printed, real))
    for line in wanted:
        assert line in rest, f"{line!r} is not in its place in:\n{real}"


# Templates, pages and files


def use_templates(app, templates):
    """Makes these blocks, or texts, the application's templates. A block has run once rendered."""

    def source(given):
        if isinstance(given, str):
            return given
        return given.text + f"{{% set _ = __note__({given.page!r}, {given.line}) %}}"

    app.jinja_env.globals["__note__"] = note
    app.jinja_loader = DictLoader({name: source(given) for name, given in templates.items()})


def note_page_loaded(template):
    """A browser has loaded this template, and so any block that is part of it."""
    for block in all_blocks():
        if block.language in ("html", "jinja", "css") and block.text in template:
            note(block.page, block.line)


def run_on_file(block, path, command):
    """Saves the block, and runs a program that reads it."""
    path.write_text(block.text, encoding="utf-8")
    done = subprocess.run([*command, path], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    note(block.page, block.line)
