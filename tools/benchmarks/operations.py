"""Monolith's record operations, each on framed Examples, against reading and parsing alone."""

import statistics
from typing import Any

from benchmarks.harness import Bench, python_call, warm_rate
from benchmarks.reading import BATCH, count_labels
from benchmarks.record_files import framed_file

PLAIN = "none"


def run(bench: Bench) -> None:
    path = framed_file(bench.work, "example", 200_000)
    runs = [run.result for run in bench.in_turn(python_call(rates, path))[0]]
    medians = {name: statistics.median(run[name] for run in runs) / 1000 for name in runs[0]}
    plain = medians.pop(PLAIN)
    for name, rate in medians.items():
        bench.report(name, rate, plain, "k records/s", at_least=0.7)


def rates(path: str) -> dict[str, float]:
    """Every filter keeps every record, so all parse as many."""
    import tfdata_kit as tk
    from tfdata_kit.monolith import feature_utils as utils
    from tfdata_kit.monolith.transform import transforms

    def mapped(operation: Any, *arguments: Any, **keywords: Any) -> Any:
        return lambda records: records.map_blocks(lambda r: operation(r, *arguments, **keywords))

    either = transforms.LogicalOr(transforms.FilterByAction([1]), transforms.FilterByAction([2]))
    operations = {
        PLAIN: lambda records: records,
        "filter_by_feature_value": lambda records: records.filter_blocks(
            lambda r: utils.filter_by_feature_value(r, "d12", "ge", 0.0, "float")
        ),
        "label_upper_bound": mapped(utils.label_upper_bound, [0.5]),
        "label_normalization": mapped(utils.label_normalization, ["log"], [1.0]),
        "use_field_as_label": mapped(utils.use_field_as_label, "sample_rate"),
        "multi_label_gen": mapped(utils.multi_label_gen, {0: 0}, pos_actions=[2], neg_actions=[1]),
        "fill_multi_rank_output": mapped(utils.fill_multi_rank_output, True),
        "switch_slot_batch": mapped(utils.switch_slot_batch, {"s3": (True, 40), "s9": (True, 41)}),
        "a Transform of three filters": lambda records: records.transform(
            transforms.Compose([either, transforms.FilterByLabel([0.0])])
        ),
    }
    results = {}
    for name, operation in operations.items():
        records = operation(tk.PBDataset(path, input_pb_type="example").repeat(3))
        results[name] = warm_rate(records.to_batches(BATCH), count_labels)["rate"]
    return results
