#include "spate/job/recommend/list_eval.h"

#include "spate/job/recommend/loaded_recommender.h"

namespace spate {
namespace {

// Returns how many rows were bad.
int64_t hold_out_all(LoadedRecommender& model, input::HeldOutUsers& held_out, Observer& observer) {
  const Options& options = model.options();
  Dataset data = model.open(options.data);
  std::optional<Dataset> history;
  if (!options.history.empty()) history = model.open(options.history);
  if (!options.baseline.empty() && (!data.can_reread() || (history && !history->can_reread()))) {
    throw InputError(
        "--baseline has to read the input twice, which a pipe does not allow. Save it to a file.");
  }
  input::EventSorter sorter(model.schema(), input::EventSorter::Use::kMeasuring,
                            observer.stop_token());
  sorter.add_events(history ? *history : data);
  if (history) sorter.add_later_events(data);

  const input::EventHoldOut last = {.ordered = !model.schema().events->time.empty(),
                                    .repeats = true};
  held_out.repeats = options.repeat;
  held_out.takers = model.catalogue().takers();
  int64_t users = 0;
  sorter.drain(model.catalogue(), [&](input::UserHistory& user) {
    if (history ? user.later.empty() : !last.split(user)) return;
    ++users;
    held_out.add(user);
  });
  held_out.histories->flush();
  model.notice_left_out(sorter.counts());
  if (held_out.users == 0) {
    throw InputError("{}{}",
                     history ? "no event is of an item that its user had not taken in --history."
                             : "no user has a new item after another to be measured on. Give their "
                               "earlier events with --history.",
                     options.repeat ? "" : " To count items that are taken again, add --repeat.");
  }
  if (held_out.users < users) {
    observer.notice(
        fmt::format("{} of {} went on only to items that they had taken before, and are not "
                    "measured. To count them, add --repeat",
                    format_count(users - held_out.users), counted(users, "user")));
  }
  return data.bad_rows() + (history ? history->bad_rows() : 0);
}

EvalResult measure_recommender(const std::string& folder, const Settings& settings,
                               Observer& observer) {
  LoadedRecommender model(folder, settings, observer);
  input::HeldOutUsers held_out;
  EvalResult result;
  result.bad_rows = hold_out_all(model, held_out, observer);
  result.quality =
      model.retriever().measure(held_out, model.options().top.value_or(kUsualTop), alone());
  model.runtime().close_trace();
  return result;
}

}  // namespace

EvalResult eval_recommender(const std::string& model, const Settings& settings,
                            Observer& observer) {
  for (const char* name : {"group", "by", "label", "regress", "positive", "negative", "weight"}) {
    if (settings.has(name)) throw InputError("--{} is not for a recommender. Leave it out.", name);
  }
  const Options options = settings.options();
  if (options.history.empty()) {
    observer.notice(
        "without --history, each user's last events are held out. If the model has learnt those, "
        "the figures look better than they are");
  }
  EvalResult result = measure_recommender(model, settings, observer);
  if (options.baseline.empty()) return result;
  const EvalResult baseline = measure_recommender(
      options.baseline, Settings(settings).set("trace", {""}).give_model(nullptr), observer);
  result.baseline = {baseline, options.baseline};
  return result;
}

}  // namespace spate
