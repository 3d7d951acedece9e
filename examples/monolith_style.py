"""A program as one is written for Monolith, Session and all. Only its imports' prefix differs.

It writes a small log of Instances, filters and relabels them, draws negatives, and trains a
logistic regression on their FIDs.
"""

import random
import tempfile

import tensorflow as tf

from tfdata_kit import Instance, RecordWriter
from tfdata_kit.monolith.datasets import PBDataset, PbType
from tfdata_kit.monolith.feature_utils import label_upper_bound
from tfdata_kit.monolith.parsers import parse_instances
from tfdata_kit.monolith.transform.transforms import Compose, FilterByAction, FilterByValue

v1 = tf.compat.v1
USER_SLOT, ITEM_SLOT, CLICK, SHOW, BUCKETS = 1, 2, 1, 2, 1009


def write_log(path: str) -> None:
    """Items with a low number get clicks, and the label counts them."""
    draw = random.Random(0)
    with RecordWriter(path, container="framed") as writer:
        for time in range(20_000):
            user, item = draw.randrange(50), draw.randrange(1, 100)
            clicks = draw.randint(1, 3) if draw.random() < (0.7 if item < 20 else 0.02) else 0
            event = {"req_time": time, "item_id": item, "actions": [CLICK if clicks else SHOW]}
            fids = [USER_SLOT << 54 | user, ITEM_SLOT << 54 | item]
            writer.write(Instance(fid=fids, label=[clicks], line_id=event))


def parser(tensor: tf.Tensor) -> dict[str, tf.Tensor]:
    return parse_instances(
        tensor,
        fidv1_features=[USER_SLOT, ITEM_SLOT],
        dense_features=["label"],
        dense_feature_shapes=[1],
        dense_feature_types=[tf.float32],
    )


def input_fn(file_name: str) -> tf.data.Dataset:
    dataset = PBDataset(file_name=file_name, has_sort_id=True, output_pb_type=PbType.INSTANCE)
    recent = Compose([FilterByAction([CLICK, SHOW]), FilterByValue("req_time", "ge", 1000)])
    dataset = dataset.transform(recent, variant_type="instance")
    dataset = dataset.map(lambda variant: label_upper_bound(variant, [1.0]))
    dataset = dataset.negative_gen(
        1, item_features=[ITEM_SLOT], start_num=50, negative_label=0, variant_type="instance"
    )
    return dataset.batch(64, drop_remainder=False).map(parser).merged_window(size=2)


def train(file_name: str) -> None:
    iterator = v1.data.make_one_shot_iterator(input_fn(file_name))
    features = iterator.get_next()
    weights = v1.get_variable("weights", [BUCKETS], initializer=v1.zeros_initializer())
    logits = sum(
        tf.reduce_sum(tf.gather(weights, features[f"slot_{slot}"] % BUCKETS), 1)
        for slot in (USER_SLOT, ITEM_SLOT)
    )
    loss = tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(features["label"][:, 0], logits))
    step = v1.train.AdagradOptimizer(0.5).minimize(loss)
    losses = []
    with v1.Session() as session:
        session.run(v1.global_variables_initializer())
        try:
            while True:
                losses.append(session.run([loss, step])[0])
        except tf.errors.OutOfRangeError:
            print(f"{len(losses)} steps, loss {losses[0]:.3f} -> {sum(losses[-20:]) / 20:.3f}")


if __name__ == "__main__":
    v1.disable_eager_execution()
    with tempfile.TemporaryDirectory() as directory:
        write_log(f"{directory}/log.pb")
        train(f"{directory}/log.pb")
