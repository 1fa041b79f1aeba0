"""The one kind of file in which we keep what we know.

It is one header line, "condor-io-hook KIND FORMAT CRC32", and JSON. A file that outlasts a boot is
on a disk, so a child reads, writes and syncs it. Run as a module, this is that child.
"""

from __future__ import annotations

import errno
import itertools
import os
import re
import stat
import time
import zlib
from collections.abc import Callable, Iterable
from typing import Any, Generic, TypeVar

from condor_io_hook.common import codec
from condor_io_hook.common.accounts import read_owned
from condor_io_hook.common.atomic import own_directory, replace_file
from condor_io_hook.common.children import Child, ask_once, serve
from condor_io_hook.common.errors import Problem, Trouble

T = TypeVar("T")

MAX_BYTES = 64 << 20
SAYS_SO_S = 600  # that a file was set aside


class Unusable(Problem):
    ending = "unread"  # of its name, once it is set aside


class Damaged(Unusable):
    ending = "damaged"

    def __init__(self) -> None:
        super().__init__("it is damaged", "move it away; its next writer does so by itself")


class Newer(Unusable):
    """A later release wrote the file, and the admin has gone back to this one."""

    ending = "newer"


class Form(Generic[T]):
    """One kind of contents. `upgrade` turns the JSON of an earlier format into today's."""

    def __init__(
        self,
        kind: str,
        version: int,
        contents: type[T],
        upgrade: Callable[[Any, int], Any] = lambda data, _: data,
        first_had_header: bool = True,
    ) -> None:
        self._kind, self._version, self._contents = kind.encode(), version, contents
        self._upgrade, self._first_had_header = upgrade, first_had_header

    def _header(self, body: bytes, version: int) -> bytes:
        return b"condor-io-hook %s %d %08x" % (self._kind, version, zlib.crc32(body))

    def encode(self, value: T) -> bytes:
        body = codec.encode(value, self._contents) + b"\n"
        return self._header(body, self._version) + b"\n" + body

    def decode(self, data: bytes) -> T:
        header, _, body = data.partition(b"\n")
        found = re.match(rb"condor-io-hook %s ([1-9][0-9]{0,8})\b" % self._kind, header)
        version = int(found[1]) if found else 1
        if version > self._version:
            fix = "upgrade to the release that wrote it, or move it away"
            raise Newer(f"it has format {version}, from a newer release", fix)
        if not (found or self._first_had_header):
            body = data
        elif header != self._header(body, version):
            raise Damaged
        try:
            return self.build(codec.parsed(body), version)
        except ValueError:
            raise Damaged from None

    def build(self, data: object, version: int) -> T:
        """Raises ValueError if the JSON does not fit."""
        if version < self._version:
            data = self._upgrade(data, version)
        return codec.build(self._contents, data)


class StoredFile(Generic[T]):
    """Failures never raise: they are left in `trouble`.

    Only a file that was read whole is ever replaced. Whatever else has its name is set aside first.
    """

    def __init__(
        self,
        path: str,
        form: Form[T],
        owners: Iterable[int],
        *,
        outlasts_boot: bool = False,
        as_condor: bool = False,
    ) -> None:
        """A file of anyone but the `owners` is not believed."""
        self.path, self._form, self._owners = path, form, list(owners)
        self._outlasts_boot, self._as_condor = outlasts_boot, as_condor
        self._unusable: Unusable | None = Unusable("it was not read")
        self._failure: Trouble | None = None
        self._set_aside: tuple[float, Trouble] | None = None

    @property
    def trouble(self) -> Trouble | None:
        return self._failure or self.set_aside

    @property
    def set_aside(self) -> Trouble | None:
        """Word of the file that had to make way for ours, if one had to lately."""
        when, said = self._set_aside or (0, None)
        return said if time.monotonic() - when < SAYS_SO_S else None

    @property
    def was_read(self) -> bool:
        return self._unusable is None

    def read(self) -> T | None:
        """Return None where nothing was written yet, or nothing can be used. It changes nothing."""
        try:
            text = self._call(_read, self._owners)
            value = None if text is None else self._form.decode(text.encode("latin-1"))
        except Unusable as error:
            self.distrust(error)
            return None
        self._unusable = self._failure = None
        return value

    def distrust(self, why: Unusable) -> None:
        """For contents that prove wrong only once they are used."""
        self._unusable = why
        self._failure = Trouble(f"cannot use {self.path}: {why}", why.fix)

    def write(self, value: T) -> bool:
        text, unusable = self._form.encode(value).decode("latin-1"), self._unusable
        try:
            new_name = unusable and self._call(_move_away, unusable.ending)  # guard: None
            if new_name:
                said = f"{self.path} was set aside as {new_name}: {unusable}"
                fix = f"delete {new_name} if you do not need it"
                self._set_aside = time.monotonic(), Trouble(said, fix)
            self._unusable = None
            self._call(_write, text, self._outlasts_boot)
        except Unusable as error:
            self._failure = Trouble(f"cannot write {self.path}: {error}", error.fix)
            return False
        self._failure = None
        return True

    def _call(self, action: Callable[..., Any], *arguments: object) -> Any:
        try:
            if not self._outlasts_boot:
                return action(self.path, *arguments)
            child = Child(__name__, "the process for it", as_condor=self._as_condor)
            return ask_once(child, action.__name__, self.path, *arguments)
        except (OSError, Problem) as error:
            why = error.strerror if isinstance(error, OSError) else error
            raise Unusable(
                str(why),
                f"make sure that {os.path.dirname(self.path)} and its files belong to the account "
                "that writes them, that it can write them, and that there is space",
            ) from None


def _read(path: str, owners: list[int]) -> str | None:
    """The first write makes the file's directory, but none above that."""
    try:
        directory = os.lstat(os.path.dirname(path))
        if stat.S_ISLNK(directory.st_mode) or directory.st_uid not in owners:  # guard
            raise OSError(errno.EPERM, "its directory belongs to someone else")
        return read_owned(path, owners, MAX_BYTES).decode("latin-1")
    except FileNotFoundError:
        if os.path.isdir(home := os.path.dirname(os.path.dirname(path))):
            return None
        raise OSError(errno.ENOENT, f"there is no directory {home}") from None


def _move_away(path: str, ending: str) -> str | None:
    """Return the file's new name, which no earlier one has."""
    own_directory(os.path.dirname(path))  # guard: None
    if not os.path.lexists(path):
        return None
    numbered = (f"{path}.{ending}-{number}" for number in itertools.count(2))
    new_name = next(
        itertools.filterfalse(os.path.lexists, itertools.chain([f"{path}.{ending}"], numbered))
    )
    os.rename(path, new_name)
    return new_name


def _write(path: str, text: str, synced: bool) -> None:
    own_directory(os.path.dirname(path))  # guard: None
    if os.path.exists(path) and not os.stat(path).st_mode & 0o200:
        raise OSError(errno.EACCES, "it is read-only")
    replace_file(path, text.encode("latin-1"), synced)


if __name__ == "__main__":
    serve(lambda action, *arguments: globals()[action](*arguments))
