#include "common/records/locator.h"

#include "common/records/features.h"

namespace tdk {

Locator::Locator(RecordType type, bool canonical, const std::vector<OutputSpec>& specs)
    : type_(type), canonical_(canonical), slots_(specs.size()) {
  for (size_t i = 0; i < specs.size(); ++i) {
    // An Example's feature named "label" takes the place of its labels.
    const bool is_label = specs[i].section == kLabelSection;
    if (specs[i].section != kNamedSection && !(is_label && type == kExample)) continue;
    slots_[i] = names_.Add(specs[i].name);
    kinds_by_name_.resize(names_.size());
    kinds_by_name_[slots_[i]] |= specs[i].accepted_kinds;
    if (is_label) label_slot_ = slots_[i];
  }
  slot_count_ = names_.size();
  const auto claim = [&](int& slot) { return slot < 0 ? slot = slot_count_++ : slot; };
  for (size_t i = 0; i < specs.size(); ++i) {
    const OutputSpec& spec = specs[i];
    if (spec.section == kLabelSection) slots_[i] = claim(label_slot_);
    if (spec.section == kWeightSection) slots_[i] = claim(weight_slot_);
    if (spec.section == kLineIdSection) {
      line_id_fields_.push_back(
          {uint32_t(spec.number), spec.accepted_kinds, slots_[i] = slot_count_++});
    }
    if (spec.section == kFidSlotSection) {
      slot_of_fid_slot_.resize(kV1Slots, -1);
      slots_[i] = claim(slot_of_fid_slot_.at(spec.number));
    }
  }
}

void Locator::Locate(Bytes record, Values* found, Arena& arena, KnownEntries& known) const {
  if (type_ != kTfExample)
    return LocateInSample(canonical_ ? record : Canonical(type_, record, arena), found, arena);
  const auto keep = [&](Bytes name, const Values& values) TDK_INLINE_LAMBDA {
    if (const int slot = names_.Find(name); slot != NameIndex::kAbsent) found[slot] = values;
  };
  const auto take_short = [&](Bytes& features) TDK_INLINE_LAMBDA {
    if (__builtin_expect(known.Take(features, found), 1)) return true;
    Bytes name, entry = features;
    Values values;
    if (!tf_example::TakeShortEntry(features, name, values)) return false;
    const int slot = names_.Find(name);
    if (slot != NameIndex::kAbsent) found[slot] = values;
    return known.Learn(entry, values, slot), true;
  };
  if (tf_example::VisitUsual(record, keep, take_short)) return;
  std::fill_n(found, slot_count_, Values());
  tf_example::VisitCanonical(Canonical(type_, record, arena), keep);
}

void Locator::LocateInSample(Bytes record, Values* found, Arena& arena) const {
  const Parts parts =
      VisitSample(type_, record, arena, [&](Bytes name, auto read) TDK_INLINE_LAMBDA {
        if (const int slot = names_.Find(name); slot != NameIndex::kAbsent)
          found[slot] = read(kinds_by_name_[slot]);
      });
  if (label_slot_ >= 0 && found[label_slot_].kind == kNoValue) found[label_slot_] = parts.labels;
  if (weight_slot_ >= 0) found[weight_slot_] = parts.weight;
  if (!slot_of_fid_slot_.empty()) LocateFids(parts.flat_fids, found, arena);
  for (const LineIdField& wanted : line_id_fields_) {
    const auto kind = ValueKind(__builtin_ctzll(wanted.kinds | 1 << kInt32Kind));
    const bool is_list = wanted.number == 6 || wanted.number == 23 || wanted.number == 39;
    found[wanted.slot] = LineIdValues(parts.line_id, wanted.number, kind, is_list);
  }
}

// How many FIDs a slot has is unpredictable, so this loop does not branch on that.
bool Locator::LocateSortedFids(Bytes flat_fids, Values* found) const {
  const size_t count = flat_fids.size() / 8;
  constexpr size_t kMost = 256;
  if (count > kMost) return false;
  const auto v1_slot = [&](size_t i) { return V1Slot(Load<uint64_t>(flat_fids.data() + 8 * i)); };
  uint16_t starts[kMost + 1];
  size_t runs = 0;
  int64_t falls = 0;
  for (int64_t i = 0, before = -1; i < int64_t(count); ++i) {
    const int64_t own = v1_slot(i);
    starts[runs] = i, runs += own != before, falls |= own - before, before = own;
  }
  if (falls < 0) return false;
  starts[runs] = count;
  for (size_t run = 0; run < runs; ++run) {
    const size_t first = starts[run], size = starts[run + 1] - first;
    if (const int slot = slot_of_fid_slot_[v1_slot(first)]; slot >= 0) {
      found[slot] = {kFidV1, false, 1, {flat_fids.data() + 8 * first, 8 * size}};
    }
  }
  return true;
}

// A slot's FIDs usually stand together, and are then used where they are.
void Locator::LocateFids(Bytes flat_fids, Values* found, Arena& arena) const {
  if (LocateSortedFids(flat_fids, found)) return;
  std::vector<std::string*> gathered;
  for (size_t at = 0; at + 8 <= flat_fids.size(); at += 8) {
    const Bytes fid = flat_fids.substr(at, 8);
    const int slot = slot_of_fid_slot_[V1Slot(Load<uint64_t>(fid.data()))];
    if (slot < 0) continue;
    Bytes& run = found[slot].data;
    found[slot].kind = kFidV1;
    if (!gathered.empty() && gathered[slot]) {
      run = gathered[slot]->append(fid);
    } else if (run.empty() || run.data() + run.size() == fid.data()) {
      run = {fid.data() - run.size(), run.size() + 8};
    } else {
      gathered.resize(slot_count_);
      run = (gathered[slot] = &arena.Fresh().assign(run))->append(fid);
    }
  }
}

}  // namespace tdk
