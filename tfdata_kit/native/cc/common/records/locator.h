// Finds, in one record, the values that a parse's outputs want.
#pragma once

#include "common/name_index.h"
#include "common/records/known_entries.h"
#include "common/records/messages.h"
#include "common/records/output_spec.h"

namespace tdk {

class Locator {
 public:
  // `canonical` says that a reader has already made the records so. Bounds are checked anyway.
  Locator(RecordType type, bool canonical, const std::vector<OutputSpec>& specs);

  // Outputs that want the same values share a slot.
  size_t slot_count() const { return slot_count_; }
  int slot_of(size_t output) const { return slots_[output]; }

  // Fills `found`, which has `slot_count()` empty entries. `known` must serve no other locator.
  void Locate(Bytes record, Values* found, Arena& arena, KnownEntries& known) const;

 private:
  struct LineIdField {
    uint32_t number;
    int64_t kinds;
    int slot;
  };

  void LocateInSample(Bytes record, Values* found, Arena& arena) const;
  bool LocateSortedFids(Bytes flat_fids, Values* found) const;
  void LocateFids(Bytes flat_fids, Values* found, Arena& arena) const;

  RecordType type_;
  bool canonical_;
  NameIndex names_;  // A name's position is its slot.
  std::vector<int64_t> kinds_by_name_;
  int slot_count_ = 0, label_slot_ = -1, weight_slot_ = -1;
  std::vector<LineIdField> line_id_fields_;
  std::vector<int> slot_of_fid_slot_;  // Empty if no output wants an Instance's flat FIDs.
  std::vector<int> slots_;
};

}  // namespace tdk
