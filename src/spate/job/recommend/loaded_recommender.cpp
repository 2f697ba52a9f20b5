#include "spate/job/recommend/loaded_recommender.h"

#include <algorithm>

namespace spate {
namespace {

ModelCard recommender_card(const ModelReader& saved, const std::string& folder) {
  ModelCard card = ModelCard::of(saved, folder);
  if (card.schema.events) return card;
  throw InputError(
      "{} scores labelled rows, and keeps no IDs. Use spate predict, or train a recommender with "
      "--user and --item.",
      folder);
}

}  // namespace

bool is_recommender(const std::string& folder, const Settings& settings) {
  return ModelCard::described_by(open_model(folder, settings), folder).schema.events.has_value();
}

LoadedRecommender::LoadedRecommender(const std::string& folder, const Settings& settings,
                                     Observer& observer)
    : observer_(observer),
      saved_(open_model(folder, settings)),
      card_(recommender_card(saved_, folder)),
      options_(settings.options({.input = {.slots = card_.options.options().input.slots}})),
      runtime_(options_),
      model_(card_.recipe(), saved_.dense(runtime_.allocator()), runtime_.compute(),
             runtime_.pool()),
      stepper_(model_.network(), model_.table(), group_,
               runtime_.step_options(model_.recipe(), observer.stop_token()), runtime_.tracer()),
      retriever_(
          retriever_on(stepper_, schema(), model_.recipe(), runtime_, observer.stop_token())) {
  const Span span(runtime_.tracer(), "load");
  model_.load_rows(saved_, observer.stop_token());
}

Dataset LoadedRecommender::open(const std::vector<std::string>& paths) {
  return open_dataset(paths, options_.input, runtime_, observer_, alone());
}

void LoadedRecommender::read_users(UserFile& file) {
  Dataset data = open(options_.data);
  input::EventSorter by_user(schema(), input::EventSorter::Use::kListing, observer_.stop_token());
  by_user.add_events(data);
  input::ExternalSort by_first_row(observer_.stop_token());
  input::Packer packer;
  by_user.drain(catalogue(), [&](const input::UserHistory& user) {
    by_first_row.add({.order = user.first_row}, user.pack(packer));
    file.integers = file.integers && is_plain_integer(user.id);
    ++file.users;
  });
  by_first_row.drain(
      [&](const input::SortKey& /*key*/, input::Packed user) { file.histories.add(user); });
  file.histories.flush();
  file.bad_rows = data.bad_rows();
  notice_left_out(by_user.counts());
}

IdColumn LoadedRecommender::item_ids() const {
  return {schema().events->item,
          std::ranges::all_of(catalogue().items(), is_plain_integer, &input::CatalogueItem::id)};
}

void LoadedRecommender::notice_left_out(const input::EventCounts& counts) {
  input::notice_left_out(counts, [&](std::string_view sentence) { observer_.notice(sentence); });
  if (20 * counts.unknown <= counts.events) return;
  observer_.notice(fmt::format(
      "{:.0f}% of the events are of items that the model does not know, and so say nothing of "
      "their users. To add those items, train on the events with --init-from",
      100 * static_cast<double>(counts.unknown) / static_cast<double>(counts.events)));
}

}  // namespace spate
