// Lifts, prunes and converts Monolith's records. `docs/sources.md` has the rules.
#pragma once

#include <vector>

#include "common/frame.h"
#include "common/records/messages.h"

namespace tdk {

// The values of `FeaturePruningType`.
enum Pruning : int64_t { kKeepAll, kDropFeatures, kDropRawFeatures };

struct Conversion {
  RecordType from, to;
  Pruning pruning;
};

// Checks `record`, and adds what it becomes to `out`: itself if nothing changes, else views into
// `arena`. `key` replaces its data source key, unless that is `kKeepKey`.
void Convert(const Conversion& conversion, Bytes record, int64_t key, Arena& arena,
             std::vector<Bytes>& out);

// A canonical Example with its reserved features moved to the top-level fields.
Bytes Lifted(Bytes example, Pruning pruning, int64_t key, Arena& arena);

// These take canonical records.
Bytes InstanceToExample(Bytes instance, Arena& arena);
Bytes ExampleToInstance(Bytes lifted_example, Arena& arena);

// Copies a field that the source type does not know, unless the target gives its number a meaning.
void CarryUnknown(const Field& field, RecordType to, Writer& out);

}  // namespace tdk
