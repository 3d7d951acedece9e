"""Mistakes that would otherwise train on wrong data without a word."""

import pytest
import tensorflow as tf

import tfdata_kit as tk
from tests.support import listed
from tfdata_kit.pipeline.info import RecordInfo

CLICK = tk.Fields(label="click")


@pytest.fixture
def clicks(convert):
    path = convert("click,item\n" + "".join(f"{i % 2},{i}\n" for i in range(100))).output
    convert("click,item\n0,1\n1,2\n", path, name="valid")
    return path


@pytest.mark.parametrize("mode", ["use_data_service", "enable_dynamic_sharding"])
def test_dynamic_modes_know_a_converted_dataset(clicks, mode):
    for pattern in (clicks, f"{clicks}/*"):
        assert len(listed(tk.PBDataset([pattern], split="valid", **{mode: True}))) == 2
        with pytest.raises(tk.UsageError, match="Did you mean 'valid'"):
            tk.PBDataset([pattern], split="vaild", **{mode: True})
    with pytest.raises(tk.UsageError, match="'label' does not exist"):
        tk.PBDataset([clicks], **{mode: True}).downsample({0: 0.1})


def test_joining_datasets_whose_labels_differ(clicks, convert):
    first, second = (
        tk.PBDataset(clicks, fields=CLICK),
        tk.PBDataset(convert("label,item\n1,1\n").output),
    )
    for join in (first.merge_flow, first.concatenate):
        with pytest.raises(tk.UsageError, match="different fields="):
            join(second)
    for pair in ((first, second), (second, first)):
        with pytest.warns(tk.DataWarning, match="'click' has 1 missing value"):
            pair[0].merge_flow(pair[1], fields=CLICK).to_batches(label="click")


def test_stock_methods_keep_the_fields(clicks):
    records = tk.PBDataset(clicks, fields=CLICK)
    twice = records.concatenate(records)
    assert len(twice) == 200
    kept = twice.take_while(tk.has_variant).ignore_errors().downsample({0: 1e-9}, seed=1)
    assert len(listed(kept)) == 100


def test_misspelt_features_without_a_manifest(clicks, record_file):
    table = tk.PBDataset(record_file(listed(tk.PBDataset(clicks)), "a.tfrecord"), fields=CLICK)
    instances = tk.PBDataset(record_file([tk.Instance(fid=[3 << 54], label=[1])]))
    table.negative_gen(1, item_features=["item"]).downsample({0: 0.5})
    instances.negative_gen(1, item_features=[3])
    for mistake in (
        lambda: table.negative_gen(1, item_features=["itme"]),
        lambda: table.downsample({0: 0.5}, fields=tk.Fields(label="clik")),
        lambda: table.filter_blocks(lambda block: tk.filter_by_value(block, "itme", "ge", 5)),
        lambda: instances.negative_gen(1, item_features=[9]),
    ):
        with pytest.warns(tk.DataWarning, match="None of the first records has"):
            mistake()


@pytest.mark.parametrize(
    "options",
    [
        {"throw_origin": "False"},
        {"item_features": None},
        {"negative_label": 1},
        {"fields": tk.Fields(label="click", item_id="itme")},
        {"probability_feature": "item"},
    ],
    ids=str,
)
def test_negative_gen_refuses(clicks, options):
    with pytest.raises(tk.UsageError):
        usual = {"item_features": ["item"], "negative_label": 0}
        tk.PBDataset(clicks, fields=CLICK).negative_gen(1, **usual | options)


def test_a_flow_of_a_stream_cannot_be_begun_twice(record_file):
    source = tk.PBDataset(record_file([tk.Instance(fid=[n]) for n in range(50)]))
    stream = tk.RecordDataset(
        source.pipeline.with_info(RecordInfo(source.record_type, replayable=False))
    )
    flow = stream.split_flow([""], 0, 8)
    next(iter(flow))
    with pytest.raises(tf.errors.InvalidArgumentError, match="read in part"):
        listed(flow)


def test_a_mix_that_cannot_be_kept_is_reported(clicks):
    records = tk.PBDataset(clicks)
    records.merge_flow(records, weights=[100, 1])
    with pytest.warns(tk.DataWarning, match=r"only as \[2048, 1\]"):
        records.merge_flow(records, weights=[10_000, 1])


def test_numbers_stored_as_text_cannot_be_compared(convert):
    records = tk.PBDataset(convert("price\n1.5\n", types={"price": "float64"}).output)
    with pytest.raises(tk.UsageError, match="--type price=float32"):
        records.filter_blocks(lambda block: tk.filter_by_value(block, "price", "gt", 1))


def test_pools_that_do_not_fit_their_use(clicks, tmp_path):
    def negatives(*features, **options):
        records = tk.PBDataset(clicks, fields=CLICK)
        return records.negative_gen(
            1, item_features=features, negative_label=0, start_num=1, **options
        )

    first = negatives("item")
    listed(first)
    with pytest.raises(tk.UsageError, match="dataset.item_pool"):
        tk.save_item_pool(first, 1, tmp_path)
    tk.save_item_pool(first.item_pool, 1, tmp_path)
    with pytest.warns(tk.DataWarning, match="Negatives get only what was saved"):
        tk.restore_item_pool(negatives("item", "click").item_pool, 1, tmp_path)
    with pytest.raises(tk.UsageError, match="item_features"):
        negatives("click", item_pool=first.item_pool)
    pool = tk.create_item_pool(1, 5, shared_name="one")
    with pytest.warns(tk.DataWarning, match="exists already"):
        assert tk.create_item_pool(1, 6, shared_name="one") is pool
