"""What Monolith's programs import from `feature_utils`."""

from tfdata_kit.monolith.operations.features import (
    filter_by_feature_value,
    switch_slot_batch,
    tf_example_to_example,
)
from tfdata_kit.monolith.operations.fids import feature_combine, gen_fid_mask, map_id, switch_slot
from tfdata_kit.monolith.operations.labels import (
    fill_multi_rank_output,
    label_normalization,
    label_upper_bound,
    multi_label_gen,
    use_field_as_label,
)
from tfdata_kit.monolith.operations.variants import (
    has_variant,
    string_to_variant,
    string_to_variant_with_transform,
    variant_to_zeros,
)
from tfdata_kit.transforms.negatives.item_pool import create_item_pool
from tfdata_kit.transforms.negatives.pool_files import restore_item_pool, save_item_pool
from tfdata_kit.transforms.operations.predicates import (
    filter_by_fids,
    filter_by_label,
    filter_by_value,
    negative_sample,
    special_strategy,
)
from tfdata_kit.transforms.operations.rewrites import add_action, add_label, scatter_label

__all__ = [
    "add_action",
    "add_label",
    "create_item_pool",
    "feature_combine",
    "fill_multi_rank_output",
    "filter_by_feature_value",
    "filter_by_fids",
    "filter_by_label",
    "filter_by_value",
    "gen_fid_mask",
    "has_variant",
    "label_normalization",
    "label_upper_bound",
    "map_id",
    "multi_label_gen",
    "negative_sample",
    "restore_item_pool",
    "save_item_pool",
    "scatter_label",
    "special_strategy",
    "string_to_variant",
    "string_to_variant_with_transform",
    "switch_slot",
    "switch_slot_batch",
    "tf_example_to_example",
    "use_field_as_label",
    "variant_to_zeros",
]
