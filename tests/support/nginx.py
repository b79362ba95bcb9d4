"""nginx in the foreground, with all of its files in one folder."""

import shutil
import subprocess
from contextlib import contextmanager

from .programs import Program
from .system import program, unprivileged_folder

TEMPORARY = ("client_body", "proxy", "fastcgi", "scgi", "uwsgi")


@contextmanager
def nginx(http_block, port):
    """Run with this text in the `http` block, which has to listen on `port`."""
    binary, folder = program("nginx"), unprivileged_folder()
    paths = "".join(f"{name}_temp_path {folder}/{name}; " for name in TEMPORARY)
    (folder / "nginx.conf").write_text(
        "daemon off; master_process off; pid nginx.pid; error_log stderr; events {}\n"
        f"http {{ access_log off; {paths}\n{http_block}\n}}\n"
    )
    try:
        with Program([binary, "-p", folder, "-c", "nginx.conf"]) as server:
            server.wait_for_port(port)
            yield
    finally:
        shutil.rmtree(folder)


def certificate(folder):
    """Paths of a self-signed certificate for 127.0.0.1 and mail.test, and of its key."""
    paths = folder / "certificate.pem", folder / "key.pem"
    options = "req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=test"
    names = "subjectAltName=IP:127.0.0.1,DNS:mail.test"
    command = [program("openssl"), *options.split(), "-addext", names]
    subprocess.run([*command, "-out", paths[0], "-keyout", paths[1]], check=True)
    return paths
