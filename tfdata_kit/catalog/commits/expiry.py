"""`expire`."""

from typing import Any

from tfdata_kit.catalog.commits.opening import with_output
from tfdata_kit.catalog.commits.output import Output
from tfdata_kit.catalog.commits.revision import Revision
from tfdata_kit.catalog.commits.upkeep import Upkeep, checked_keep_days, due_files, preview, upkeep
from tfdata_kit.catalog.manifest import Manifest, Part, read_manifest
from tfdata_kit.catalog.selection import border, check_border, first_hour
from tfdata_kit.errors import UsageError, check_bool, suggests_keywords
from tfdata_kit.io.filesystem import PathLike, StorageOptions, normalize


@suggests_keywords()
def expire(
    path: PathLike,
    before: Any,
    *,
    dry_run: bool = False,
    keep_days: float | None = None,
    storage_options: StorageOptions = None,
) -> Upkeep:
    """Removes the oldest days or hours from every split that is partitioned by time.

    Args:
        path: The dataset's directory.
        before: The first day or hour that stays, in UTC, such as "2024-01-02" or "2024-01-02T09".
        dry_run: Changes nothing, and tells what would go.
        keep_days: How long the files stay for runs that still read them: 7 by default. A value also
            shortens the time of files that were dropped earlier, so 0 deletes all at once.
        storage_options: As in `load`.

    Returns:
        An `Upkeep` that tells what was removed.

    Example:
        >>> days = {"day": ["2024-01-01", "2024-01-01", "2024-01-02"], "n": [1, 2, 3]}
        >>> report = tk.write(days, "log", partition_by_time="day")
        >>> tk.expire("log", before="2024-01-02").rows
        2
        >>> tk.read_table("log")["n"].to_pylist()
        [3]
    """
    if (hour := border("before", before)) is None:
        raise UsageError("before must name the first day that stays, such as '2024-01-02'.")
    directory, keep_days = normalize(path, storage_options), checked_keep_days(keep_days)
    found = read_manifest(directory)
    gone = _old_parts(found, hour)

    def every() -> list[Part]:
        return [part for parts in gone.values() for part in parts]

    if check_bool("dry_run", dry_run):
        return preview(found, every(), keep_days)

    def work(output: Output) -> Upkeep:
        destination = output.begin(grows=True)

        def change(current: Manifest | None) -> Manifest | None:
            nonlocal found, gone
            found = current or read_manifest(directory)
            gone = _old_parts(found, hour)
            if not (every() or due_files(found, keep_days)):
                return None
            revision = Revision(directory, found, destination, keep_days)
            for name in gone:
                revision.drop(name, [p for p in revision.parts(name) if _is_old(p, hour)])
            return revision.finish()

        made = output.commit(change)
        return upkeep(made or found, every(), is_new=bool(made))

    return with_output(directory, work)


def _is_old(part: Part, hour: str) -> bool:
    return bool(part.partition) and first_hour(part.partition) < hour


def _old_parts(manifest: Manifest, hour: str) -> dict[str, list[Part]]:
    names = [name for name, split in manifest.splits.items() if split.period]
    for name in names or manifest.splits:
        check_border(manifest, name, "before", hour)
    return {n: [part for part in manifest.splits[n].parts if _is_old(part, hour)] for n in names}
