"""A real PostgreSQL server on loopback."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import psycopg

PASSWORD = "tr0ub4dor-horse"
PATIENCE = 60


def programs():
    """The folder with initdb, or None. Debian keeps it off the PATH."""
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
    )
    return found and Path(found).resolve().parent


class Postgres:
    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="postgres-"))
        (self.folder / "password").write_text(PASSWORD)
        self._as = {"cwd": self.folder}
        if os.geteuid() == 0:  # It refuses to run as root.
            self._as["user"] = "nobody"
            for path in (self.folder, self.folder / "password"):
                shutil.chown(path, "nobody")
        options = "-D data -U sayso -A password --pwfile password -E UTF8 --no-locale --no-sync"
        command = [programs() / "initdb", *options.split()]
        subprocess.run(command, check=True, capture_output=True, **self._as)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self._unheard = socket.socket()  # Bound, so that nothing else listens there.
        self._unheard.bind(("127.0.0.1", 0))
        self.closed_port = self._unheard.getsockname()[1]
        self.start()
        return self

    def __exit__(self, *exc_info):
        self.stop()
        self._unheard.close()
        shutil.rmtree(self.folder)

    def start(self):
        options = f"-D data -h 127.0.0.1 -p {self.port} -F -c unix_socket_directories="
        with (self.folder / "log").open("ab") as log:
            command = [programs() / "postgres", *options.split()]
            self._process = subprocess.Popen(command, stdout=log, stderr=log, **self._as)
        deadline = time.monotonic() + PATIENCE
        while True:
            try:
                return self.sql(self.url("postgres"), "SELECT 1")
            except psycopg.OperationalError:
                alive = self._process.poll() is None and time.monotonic() < deadline
                assert alive, (self.folder / "log").read_text()
                time.sleep(0.02)

    def stop(self):
        self._process.send_signal(signal.SIGINT)
        self._process.wait(PATIENCE)

    def url(self, name):
        return f"postgres://sayso:{PASSWORD}@127.0.0.1:{self.port}/{name}"

    def database(self):
        """The address of a new, empty one."""
        name = f"test_{secrets.token_hex(4)}"
        self.sql(self.url("postgres"), f"CREATE DATABASE {name}")
        return self.url(name)

    def drop_connections(self, url):
        others = "datname = current_database() AND pid <> pg_backend_pid()"
        self.sql(
            url, f"SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE {others}"
        )

    @staticmethod
    def sql(url, statement):
        with psycopg.connect(url, autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None
