"""What sources decide to read. Nothing here builds a dataset."""

import pytest

import tfdata_kit as tk
from tests.support import run_python
from tfdata_kit.catalog.finding import Found, find_files
from tfdata_kit.formats.interleave import Cycle
from tfdata_kit.sources.files.plan import plan_files, plan_unknown_file
from tfdata_kit.sources.kafka.clients.settings import Connection
from tfdata_kit.sources.kafka.plan import plan_partitions
from tfdata_kit.sources.options import ReadOptions
from tfdata_kit.sources.shards.plan import plan_shards

pytestmark = pytest.mark.filterwarnings("ignore:remainder=")


def options(number=0, workers=1, **keywords):
    return ReadOptions.of({"shard_index": number, "shard_num": workers, **keywords}, guesses=True)


@pytest.fixture
def converted(convert, small_pieces):
    output = convert("n\n" + "".join(f"{n}\n" for n in range(1000)), shards=3).output
    return find_files([str(output)], None)


@pytest.fixture
def files(record_file):
    """Of 5, 1 and 4 records."""
    return Found([record_file([tk.Instance(fid=[1])] * size) for size in (5, 1, 4)])


def test_plans_need_no_tensorflow(converted):
    code = f"""
import sys, {__name__} as plans
found = plans.find_files(sys.argv[1:], None)
print(plans.plan_shards(found.index, plans.options(1, 4)).length)
print(plans.plan_files(found, plans.options(), plans.Cycle()).length, "tensorflow" in sys.modules)
"""
    result = run_python("-c", code, *converted.paths)
    assert result.stdout.split() == [b"250", b"1000", b"False"], result.stderr.decode()


@pytest.mark.parametrize("workers", [1, 3, 7, 1001])
def test_shares_of_shards_follow_each_other(converted, workers):
    first = 0
    for number in range(workers):
        plan = plan_shards(converted.index, options(number, workers))
        assert (plan.first_number, plan.counts.sum()) == (first, plan.length)
        assert plan.length in (1000 // workers, 1000 // workers + 1)
        assert set(plan.owners) == set(range(len(plan.paths)))
        first += plan.length
    assert first == 1000


def test_a_share_names_only_its_own_shards(converted):
    assert plan_shards(converted.index, options(0, 10)).paths == converted.paths[:1]


def test_calls_and_windows_cover_the_blocks(converted):
    plan = plan_shards(converted.index, options())
    single, bundled = plan.call_ends(bundles=False), plan.call_ends(bundles=True)
    assert single[-1] == bundled[-1] == len(plan.rows) - 1
    assert len(single) > 4 * len(bundled)
    assert (plan.window_count(10**6), plan.window_count(1) > 10) == (1, True)


def test_skipping_damage_leaves_the_length_unknown(converted):
    skipping = options(on_corrupt="skip")
    assert plan_shards(converted.index, skipping).length is None
    assert plan_files(converted, skipping, Cycle()).length is None


@pytest.mark.parametrize(
    ("share", "own", "wanted", "length"),
    [
        (options(0, 2), [0, 2], None, 9),
        (options(1, 2), [1], None, 1),
        (options(1, 4), [0, 1, 2], slice(1, None, 4), 3),
        (options(1, 3, remainder="drop"), [0, 1], slice(3, 6), 3),
        (options(2, 3, remainder="pad"), [2], slice(0, 4), 4),
    ],
)
def test_shares_of_files(files, share, own, wanted, length):
    plan = plan_files(files, share, Cycle(4))
    assert plan.paths == [files.paths[i] for i in own]
    assert (plan.wanted, plan.length, plan.replayable) == (wanted, length, True)
    assert plan.cycle.length == (1 if share.share.is_even else 4)
    assert plan.options.record_type is tk.PbType.INSTANCE


def test_stdin_is_read_once():
    plan = plan_files(Found([""]), ReadOptions.of({}), Cycle())
    assert (plan.replayable, plan.length) == (False, None)


def test_a_file_that_is_named_later_is_shared_by_record():
    assert plan_unknown_file(options(1, 2)).wanted == slice(1, None, 2)
    with pytest.raises(tk.UsageError, match="known beforehand"):
        plan_unknown_file(options(1, 2, remainder="pad"))


def test_only_a_range_of_a_topic_is_shared_by_number():
    def plan(group):
        connection = Connection("127.0.0.1:1", group, None, 1000)
        return plan_partitions(
            connection, ["t"], None, None, None, {"shard_index": 1, "shard_num": 2}
        )

    assert plan(None).share == slice(1, None, 2)
    with pytest.raises(tk.UsageError, match="shares the partitions by itself"):
        plan("trainers")
