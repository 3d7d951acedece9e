"""Makes the transforms methods of every `tf.data.Dataset`, as programs for Monolith expect."""

from tfdata_kit.pipeline.runtime.private_tf import attach_method
from tfdata_kit.transforms.distributing import distribute
from tfdata_kit.transforms.downsampling import DownsampleDataset
from tfdata_kit.transforms.flows.merging import MergeFlowDataset
from tfdata_kit.transforms.flows.splitting import SplitFlowDataset
from tfdata_kit.transforms.negatives.dataset import negative_gen
from tfdata_kit.transforms.reweighting import InstanceReweightDataset

attach_method("instance_reweight", InstanceReweightDataset)
attach_method("negative_gen", negative_gen)
attach_method("downsample", DownsampleDataset)
attach_method("distribute", distribute)
attach_method("split_flow", SplitFlowDataset)
attach_method("merge_flow", MergeFlowDataset)
