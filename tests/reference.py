"""Monolith's conversions in plain Python, on the protobuf library."""

from tfdata_kit.proto import Example, Instance

COLUMN_OF = {
    "fid_v2_list": "fid",
    "float_list": "float_value",
    "int64_list": "int64_value",
    "bytes_list": "bytes_value",
    "fid_v2_lists": "fid_list",
    "float_lists": "float_list",
    "int64_lists": "int64_list",
    "bytes_lists": "bytes_list",
}


def copy(message):
    return type(message).FromString(message.SerializeToString())


def with_unknown_fields_of(source, target):
    rest = copy(source)
    for field, _ in source.ListFields():
        rest.ClearField(field.name)
    target.MergeFromString(rest.SerializeToString())
    return target


def flat_values(feature):
    member = feature.WhichOneof("type")
    if member is None:
        return []
    holder = getattr(feature, member)
    if member.endswith("_value"):
        return [holder]
    return (
        [v for step in holder.list for v in step.value]
        if member.endswith("s")
        else list(holder.value)
    )


def lift(example, pruning=0):
    result = copy(example)
    del result.named_feature[:]
    for entry in example.named_feature:
        values = flat_values(entry.feature)
        if entry.name == "__LINE_ID__":
            result.line_id.SetInParent()
            result.line_id.ParseFromString(values[0])
        elif entry.name == "__LABEL__":
            result.label.extend(values)
        elif entry.name == "instance_weight":
            result.instance_weight = values[0] if values else 1
        elif pruning != 1:
            result.named_feature.append(entry)
    if pruning == 2:
        del result.named_raw_feature[:]
    return result


def rows(batch, pruning=0):
    examples = []
    for i in range(batch.batch_size):
        example = with_unknown_fields_of(batch, Example(data_source_key=batch.data_source_key))
        for c in batch.named_feature_list:
            example.named_feature.add(name=c.name, id=c.id, feature=c.feature[0 if c.type else i])
        for c in batch.named_raw_feature_list:
            example.named_raw_feature.add(
                name=c.name, id=c.id, raw_feature=c.raw_feature[0 if c.type else i]
            )
        examples.append(lift(example, pruning))
    return examples


def to_instance(example):
    instance = with_unknown_fields_of(example, Instance(label=example.label))
    if example.HasField("line_id"):
        instance.line_id.CopyFrom(example.line_id)
    for name in ("instance_weight", "data_source_key"):
        if getattr(example, name):
            setattr(instance, name, getattr(example, name))
    for entry in example.named_feature:
        member = entry.feature.WhichOneof("type")
        if member and member.startswith("fid_v1"):
            instance.fid.extend(flat_values(entry.feature))
        elif member:
            target = member.replace("double", "float")
            field = getattr(instance.feature.add(name=entry.name), COLUMN_OF.get(target, target))
            if member.endswith("s"):
                for step in getattr(entry.feature, member).list:
                    field.add(value=step.value)
            else:
                field.extend(flat_values(entry.feature))
    return instance


def to_example(instance):
    weight = instance.instance_weight if instance.HasField("instance_weight") else 1
    example = Example(
        label=instance.label, instance_weight=weight, data_source_key=instance.data_source_key
    )
    if instance.HasField("line_id"):
        example.line_id.CopyFrom(instance.line_id)

    def add(name):
        return example.named_feature.add(
            name=name, id=len(example.named_feature), feature={}
        ).feature

    if instance.value:
        add("value").float_list.value.extend(instance.value)
    for slot in dict.fromkeys(fid >> 54 for fid in instance.fid):
        add(f"fc_slot_{slot}").fid_v1_list.value.extend(f for f in instance.fid if f >> 54 == slot)
    for column in instance.feature:
        feature = add(column.name)
        for member, field in COLUMN_OF.items():
            if values := getattr(column, field):
                if member.endswith("s"):
                    for step in values:
                        getattr(feature, member).list.add(value=step.value)
                else:
                    getattr(feature, member).value.extend(values)
                break
    return with_unknown_fields_of(instance, example)


def signed(value):
    return value - 2**64 if value >= 2**63 else value


def to_v2(fid):
    return fid >> 54 << 48 | fid & (2**48 - 1)


def padded(values, width, fill):
    return (list(values) + [fill] * width)[:width]
