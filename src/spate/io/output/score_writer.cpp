#include "spate/io/output/score_writer.h"

#include <arrow/array/builder_primitive.h>
#include <arrow/record_batch.h>

#include <algorithm>

#include "spate/base/error.h"
#include "spate/io/arrow_memory.h"

namespace spate {
namespace {

// Readers of the output find its columns by name.
std::vector<std::string> checked_names(std::vector<std::string> passthrough,
                                       std::span<const std::string> scores) {
  for (const std::string& name : passthrough) {
    if (std::ranges::contains(scores, name)) {
      throw InputError(
          "--keep cannot copy a column named {}, since that is the output's own. Rename it.", name);
    }
    if (std::ranges::count(passthrough, name) > 1)
      throw InputError("--keep names {} more than once. Name each column once.", quote(name));
  }
  return passthrough;
}

// `score` or, for several targets, `score_` and each one's name.
std::vector<std::string> score_names(std::span<const Target> targets) {
  if (targets.size() == 1) return {"score"};
  std::vector<std::string> names(targets.size());
  std::ranges::transform(targets, names.begin(),
                         [](const Target& target) { return "score_" + target.name; });
  return names;
}

}  // namespace

ScoreWriter::ScoreWriter(const std::string& path, std::vector<std::string> passthrough,
                         std::span<const Target> targets, std::stop_token stop, Notify notify)
    : targets_(targets.begin(), targets.end()),
      names_(score_names(targets)),
      passthrough_(checked_names(std::move(passthrough), names_)),
      file_(path, std::move(stop), std::move(notify)) {}

void ScoreWriter::write(std::span<const float> logits, const Origin& origin) {
  ensure(std::ranges::count(origin.skipped, false) * targets_.size() == logits.size(),
         "there must be a score for each row that was not skipped");
  arrow::FieldVector fields =
      origin.passthrough ? origin.passthrough->schema()->fields() : arrow::FieldVector();
  arrow::ArrayVector columns =
      origin.passthrough ? origin.passthrough->columns() : arrow::ArrayVector();
  for (size_t i = 0; i < targets_.size(); ++i) {
    arrow::FloatBuilder column;
    need_memory(column.Reserve(std::ssize(origin.skipped)));
    for (size_t row = 0; const bool skipped : origin.skipped) {
      skipped ? column.UnsafeAppendNull()
              : column.UnsafeAppend(targets_[i].score(logits[row++ * targets_.size() + i]));
    }
    fields.push_back(arrow::field(names_[i], arrow::float32()));
    need_memory(column.Finish(&columns.emplace_back()));
  }
  file_.write(
      *arrow::RecordBatch::Make(arrow::schema(fields), std::ssize(origin.skipped), columns));
  started_ = true;
  rows_ += std::ssize(origin.skipped);
}

int64_t ScoreWriter::finish() {
  if (!started_) {  // an input of no rows still gets its header
    arrow::FieldVector fields;
    for (const std::string& name : passthrough_)
      fields.push_back(arrow::field(name, arrow::utf8()));
    write({},
          {.passthrough = arrow::RecordBatch::MakeEmpty(arrow::schema(fields)).ValueOr(nullptr)});
  }
  file_.finish();
  return rows_;
}

}  // namespace spate
