"""Takes the records of erased URLs out of the archive."""

import json
from collections import deque
from collections.abc import Collection
from pathlib import Path

from isal.isal_zlib import crc32

from crawlproject.formats import warc
from crawlproject.maintenance.removal import rewriting
from crawlproject.maintenance.removal.rewriting import IndexedFile, Rewrite, Writable
from crawlproject.maintenance.survey import key_of
from crawlproject.model import CrawlError
from crawlproject.storage import archive, folder, scanning
from crawlproject.storage.erasures import Erasures
from crawlproject.storage.sqlite import SqliteStore

_NUMBERS = "(SELECT value FROM json_each(:numbers))"


class ErasedRecords:
    """Finds the records, and then removes them. A body that another URL shares becomes a record of that URL."""

    def __init__(self, path: Path, store: SqliteStore, erasures: Erasures, known: Collection[str]) -> None:
        """``known`` are the erased URLs that the state has."""
        self._archive = path / folder.ARCHIVE
        self._store = store
        self._erasures = erasures
        self._files = rewriting.indexed_files(store)
        keys = set(map(key_of, [*known, *erasures.addresses]))
        self._numbers = {number for key in keys for number in store.archive_index.record_numbers(key)}
        self._touched = self._files_of(self._numbers)
        """The names of the files to rewrite."""
        self.count = self.size = 0
        for name in sorted(self._touched | self._may_hold_more()):
            self._scan(name)
        self._new_owners: dict[int, str] = {}
        """For each shared body, by its record's number: the URL that takes it over."""
        self._new_owners_by_id: dict[str, str] = {}
        self._find_new_owners()
        if linked := sorted(name for name in self._touched if (self._archive / name).is_symlink()):
            raise CrawlError(
                f"{self._archive / linked[0]} is a symbolic link, and an erase would leave the file that it leads to. "
                "Move that file here."
            )
        self._is_dropping = False
        self._request = b""

    @property
    def shared_with(self) -> list[str]:
        return sorted(set(self._new_owners.values()))

    @property
    def files(self) -> int:
        return len(self._touched)

    def _files_of(self, numbers: Collection[int]) -> set[str]:
        query = f"SELECT archive FROM records WHERE rowid IN {_NUMBERS}"
        names = {name for (name,) in self._store.select(query, numbers=json.dumps(list(numbers)))}
        if missing := sorted(name for name in names if not (self._archive / name).exists()):
            raise CrawlError(
                f"{self._archive} lacks {', '.join(missing)}, which the erase has to rewrite. Put that back. "
                "If it is lost for good, put an empty file of that name there."
            )
        return names

    def _may_hold_more(self) -> set[str]:
        """Return the files with records that the index cannot find: uncommitted, retracted, or no visit's."""
        query = "SELECT DISTINCT archive FROM records WHERE key = 0"
        if self._erasures.sites:
            query += " OR rowid NOT IN (SELECT record FROM visits WHERE record NOT NULL)"
        names, sizes = {name for (name,) in self._store.select(query)}, self._store.archive_index.file_sizes()
        files = archive.latest_files(self._archive)
        return {file.name for file in files if file.name in names or file.stat().st_size > sizes.get(file.name, 0)}

    def _scan(self, name: str) -> None:
        file = self._archive / name
        numbers = rewriting.numbers_by_start(self._store, self._files.setdefault(name, IndexedFile(name)))
        for start, size, record in scanning.spans(file, file.stat().st_size):
            if record and self._is_erased(numbers.get(start), record):
                self.count += record.kind in warc.RESPONSES
                self.size += size
                self._touched.add(name)
                if start in numbers:
                    self._numbers.add(numbers[start])

    def _is_erased(self, number: int | None, record: warc.Parsed) -> bool:
        return number in self._numbers or (bool(record.url) and self._erasures.covers(record.url))

    def _find_new_owners(self) -> None:
        query = f"""SELECT rowid, payload FROM records
            WHERE payload IN {_NUMBERS} AND rowid NOT IN {_NUMBERS} ORDER BY rowid"""
        sharers = list(self._store.select(query, numbers=json.dumps(list(self._numbers))))
        self._touched |= self._files_of([number for number, _ in sharers])
        for number, body in sharers:
            if body not in self._new_owners and (record := self._read(number)):
                self._new_owners[body] = self._new_owners_by_id[record.refers_to] = record.url

    def _read(self, number: int) -> warc.Parsed | None:
        place = self._store.archive_index.record(number)
        try:
            return warc.unpack(archive.member(self._archive / place.archive, place))
        except (ValueError, FileNotFoundError):
            return None

    def remove(self, target: Writable) -> None:
        """Rewrite the files. The erased URLs' visits and page states must be gone."""
        self._find_own_copies()
        # Newest first, so that after a kill the same bodies are found to be shared.
        for name in sorted(self._touched, key=archive.order, reverse=True):
            rewrite = Rewrite(target, self._files[name], self._edit)
            deque(rewrite.write(), 0)
            rewrite.commit()
        for number, owner in self._new_owners.items():
            self._store.archive_index.rekey_record(number, key_of(owner))
        # What is left of the others lay in damaged parts, which are zeros now.
        left = json.dumps(list(self._numbers - self._new_owners.keys()))
        self._store.change(f"UPDATE records SET key = 0 WHERE rowid IN {_NUMBERS}", numbers=left)
        target.commit()

    def _find_own_copies(self) -> None:
        """Point the pages that were compared with an erased record of the same bytes at their own records."""
        query = f"""SELECT copies.payload, (SELECT coalesce(payload, rowid) FROM records WHERE rowid = visits.record)
            FROM copies JOIN payloads ON payloads.digest = copies.payload LEFT JOIN visits ON visits.id = copies.visit
            WHERE payloads.record IN {_NUMBERS}"""
        going = json.dumps(list(self._numbers - self._new_owners.keys()))
        for digest, number in dict(self._store.select(query, numbers=going)).items():
            is_staying = number is not None and (number in self._new_owners or number not in self._numbers)
            if is_staying and (record := self._read(number)):
                place = self._store.archive_index.record(number)
                checksum = crc32(archive.member(self._archive / place.archive, place))
                self._store.archive_index.put_payload(digest, number, record.reference, checksum)
            else:  # its next visit archives it again
                self._store.change("UPDATE copies SET payload = NULL WHERE payload = :digest", digest=digest)

    def _edit(self, number: int | None, record: warc.Parsed, data: bytes) -> bytes:
        if record.kind == "request":
            return self._request or (b"" if self._is_dropping or self._is_erased(None, record) else data)
        self._is_dropping, self._request = False, b""
        if number in self._new_owners:
            data, self._request = warc.readdressed(data, self._new_owners[number])
            return data
        if not self._is_erased(number, record):
            if owner := self._new_owners_by_id.get(record.refers_to):
                return warc.with_fields(data, {"WARC-Refers-To-Target-URI": owner})
            return data
        self._is_dropping = True
        return b""
