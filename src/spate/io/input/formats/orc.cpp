// ORC. A file is one group, since Arrow reaches a stripe through the file's row index, and its
// library crashes on one that is damaged.

#include <arrow/adapters/orc/adapter.h>
#include <arrow/record_batch.h>
#include <arrow/util/iterator.h>

#include <algorithm>

#include "spate/base/error.h"
#include "spate/io/input/arrow/columnar.h"
#include "spate/io/input/arrow/decoding.h"
#include "spate/io/input/formats/orc_trial.h"
#include "spate/io/input/limits.h"

namespace spate::input {

extern const Format kOrc;

namespace {

using arrow::adapters::orc::ORCFileReader;

class OrcDecoder final : public Decoder {
 public:
  explicit OrcDecoder(File file) : file_(std::move(file)) {}

  arrow::Result<Index> open() override {
    const OrcTrial trial(file_);
    ARROW_ASSIGN_OR_RAISE(const auto reader, open_reader());
    Index index = {.footer = reader->GetSerializedFileTail()};
    ARROW_ASSIGN_OR_RAISE(index.schema, reader->ReadSchema());
    if (index.schema->GetFieldByName("originalTransaction") &&
        index.schema->GetFieldByName("row")) {
      throw InputError(
          "{} is part of a transactional Hive table, whose files hold deleted rows too. Export "
          "the table's rows to a new folder",
          file_.name);
    }
    index.groups = {GroupSize{reader->NumberOfRows(), file_.size}};
    names_ = index.schema->field_names();
    return index;
  }

  Batches read(int /*group*/, const std::vector<int>& fields) override {
    ARROW_ASSIGN_OR_RAISE(const std::shared_ptr<ORCFileReader> file, open_reader());
    std::vector<std::string> names(fields.size());
    std::ranges::transform(fields, names.begin(), [&](int field) { return names_[field]; });
    const auto trial = std::make_shared<OrcTrial>(file_);
    trial->select(names);
    ARROW_ASSIGN_OR_RAISE(const auto batches, file->GetRecordBatchReader(kChunkRows, names));
    const auto next = [trial, file, batches] {
      trial->decode_next_batch();
      return validated(batches->Next());
    };
    return arrow::RecordBatchReader::MakeFromIterator(arrow::MakeFunctionIterator(next),
                                                      batches->schema());
  }

 private:
  arrow::Result<std::unique_ptr<ORCFileReader>> open_reader() const {
    return ORCFileReader::Open(file_.open_seekable(), decoding_pool());
  }

  File file_;
  std::vector<std::string> names_;
};

bool recognises_orc(const Preview& preview) {
  return preview.head.starts_with("ORC") && preview.head.contains('\0');
}

std::unique_ptr<Source> open_orc(Preview& preview) {
  require_seekable(preview, kOrc);
  return open_columnar(preview, kOrc, std::make_unique<OrcDecoder>(preview.file));
}

}  // namespace

const Format kOrc = {"orc", recognises_orc, open_orc, "ORC"};

}  // namespace spate::input
