from tfdata_kit.formats.messages import example_pb2 as _example_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class FeatureData(_message.Message):
    __slots__ = ("gid", "fids", "feature_columns", "origin_cnt", "sample_cnt", "own_channel")
    GID_FIELD_NUMBER: _ClassVar[int]
    FIDS_FIELD_NUMBER: _ClassVar[int]
    FEATURE_COLUMNS_FIELD_NUMBER: _ClassVar[int]
    ORIGIN_CNT_FIELD_NUMBER: _ClassVar[int]
    SAMPLE_CNT_FIELD_NUMBER: _ClassVar[int]
    OWN_CHANNEL_FIELD_NUMBER: _ClassVar[int]
    gid: int
    fids: _containers.RepeatedScalarFieldContainer[int]
    feature_columns: _containers.RepeatedCompositeFieldContainer[_example_pb2.NamedFeature]
    origin_cnt: int
    sample_cnt: int
    own_channel: int
    def __init__(self, gid: _Optional[int] = ..., fids: _Optional[_Iterable[int]] = ..., feature_columns: _Optional[_Iterable[_Union[_example_pb2.NamedFeature, _Mapping]]] = ..., origin_cnt: _Optional[int] = ..., sample_cnt: _Optional[int] = ..., own_channel: _Optional[int] = ...) -> None: ...

class ChannelCache(_message.Message):
    __slots__ = ("channel_id", "feature_datas", "format_version", "seen")
    CHANNEL_ID_FIELD_NUMBER: _ClassVar[int]
    FEATURE_DATAS_FIELD_NUMBER: _ClassVar[int]
    FORMAT_VERSION_FIELD_NUMBER: _ClassVar[int]
    SEEN_FIELD_NUMBER: _ClassVar[int]
    channel_id: int
    feature_datas: _containers.RepeatedCompositeFieldContainer[FeatureData]
    format_version: int
    seen: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, channel_id: _Optional[int] = ..., feature_datas: _Optional[_Iterable[_Union[FeatureData, _Mapping]]] = ..., format_version: _Optional[int] = ..., seen: _Optional[_Iterable[int]] = ...) -> None: ...
