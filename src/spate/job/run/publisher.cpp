#include "spate/job/run/publisher.h"

#include <nlohmann/json.hpp>

#include "spate/io/model/manifest.h"
#include "spate/job/commands.h"
#include "spate/job/reporting/run_report.h"
#include "spate/job/run/resume.h"

namespace spate {
namespace {

// From the manifest alone, so that a model whose files are damaged can still be replaced.
std::string digest_of_model_in(const std::string& path) {
  if (!is_model_folder(path)) return "";
  const Folder folder(path);
  std::optional<std::string> text = read_manifest_text(folder);
  if (!text) return "";
  const Manifest manifest = parse_manifest(*std::move(text), folder.path_of(kManifestName));
  return manifest.model ? manifest.model->digest() : "";
}

// A column is as important as it is to the target that needs it most.
void note_importance(const SampleFindings& findings, Reference& reference) {
  reference.importance.clear();
  for (const SampleFindings::OfTarget& target : findings.targets) {
    for (const auto& [column, found] : target.columns) {
      Importance& most = reference.importance.emplace(column, found).first->second;
      if (found.rise > most.rise) most = found;
    }
  }
}

}  // namespace

void Publisher::begin() {
  replaces_ =
      base_ && base_->in_place ? base_->card.result.kept.digest : digest_of_model_in(options_.out);
}

Schema Publisher::open_gate(Schema continued) {
  if (continued.events) return continued;
  return gate_
      .emplace(*base_, std::move(continued), options_, data_, valid_ ? &*valid_ : nullptr, runtime_,
               observer_.stop_token())
      .schema_to_train();
}

void Publisher::check_input() {
  if (gate_) reject_for(runtime_.ranks().rank().is_first() ? gate_->check_input() : "");
}

void Publisher::reject_for(std::string cause) {
  runtime_.ranks().for_each<char>(std::string(cause), [&](int rank, std::span<const char> theirs) {
    if (rank == 0) cause.assign(theirs.begin(), theirs.end());
  });
  if (cause.empty()) return;
  if (options_.force) return observer_.notice(cause + ". Going on, because of --force");
  throw Rejected("{}. Nothing was published, and {} is as it was. To publish anyway, add --force.",
                 cause, options_.out);
}

std::string Publisher::objection_to(ModelWriter& folder, const ModelCard& record) {
  if (digest_of_model_in(options_.out) != replaces_) {
    return fmt::format("the model in {} has changed since this job began", options_.out);
  }
  if (std::string cause = data_.can_reread() ? "" : nights_at_stake(options_, base_, data_);
      !cause.empty())
    return cause;
  if (check_lists_) return check_lists_(record.result.kept.quality);
  return gate_ ? gate_->check_model(folder.reopen_best(), record) : "";
}

TrainResult Publisher::publish(ModelWriter& folder, const ModelCard& record) {
  if (folder.has_best()) {
    // Only now is it known what a pipe held.
    if (const auto learnt = data_.can_reread()
                                ? std::nullopt
                                : result_if_learnt(options_, base_, data_, observer_)) {
      folder.drop_checkpoint();
      return *learnt;
    }
    try {
      reject_for(runtime_.ranks().rank().is_first() ? objection_to(folder, record) : "");
    } catch (const Rejected&) {
      folder.drop_checkpoint();
      throw;
    }
  }
  ModelCard finished = record;
  finished.provenance = provenance_after(record.inputs);
  finished.result.input_rows = data_.contents().value_or(Contents()).rows;
  commit(folder, finished);
  return finished.result;
}

void Publisher::salvage(ModelWriter& folder, const ModelCard& record) {
  const std::string& out = options_.out;
  if (folder.has_model()) {
    observer_.notice(fmt::format("the model in {} is as it was", out));
  } else if (folder.has_best()) {
    commit(folder, record);  // with no provenance, so the run is not taken for finished
    observer_.notice(fmt::format("{} holds the model of pass {}", out, record.result.kept.pass));
  }
}

Provenance Publisher::provenance_after(const RunInputs& inputs) {
  Provenance provenance = base_ ? base_->card.provenance : Provenance();
  provenance.add(data_.contents().value_or(Contents()));
  if (!base_ || !base_->in_place) {
    provenance.forget_nights();
  } else if (inputs.known_rows == 0) {  // late rows are not a night
    provenance.add_night(data_.sketch());
  }
  return provenance;
}

void Publisher::commit(ModelWriter& folder, ModelCard record) {
  folder.keep_side_tables(record.side_tables());
  if (base_) {
    record.reference.lists = base_->card.usual_lists();
    record.streams = base_->card.streams;
  }
  report_.finish(record.result, folder.has_best(),
                 [&](const std::optional<SampleFindings>& findings) {
                   if (gate_) record.reference = {gate_->norms(), base_->card.reference.importance};
                   if (findings) note_importance(*findings, record.reference);
                   folder.commit_model(record.json());
                 });
}

}  // namespace spate
