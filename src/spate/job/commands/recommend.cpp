// The recommend command, and the search for similar items.

#include <ranges>

#include "spate/io/input/events/event_schema.h"
#include "spate/io/input/groups/row_scan.h"
#include "spate/job/commands.h"
#include "spate/job/recommend/loaded_recommender.h"
#include "spate/job/run/out_path.h"

namespace spate {
namespace {

void add_list(std::string_view owner, const ItemList& list, const input::Catalogue& catalogue,
              ListRows& rows) {
  for (int32_t rank = 1; const auto& [item, score] : list) {
    rows.owners.ids.emplace_back(owner);
    rows.items.ids.push_back(catalogue[item].id);
    rows.ranks.push_back(rank++);
    rows.scores.push_back(score);
  }
}

// It adds to `rows`, and calls `flush` now and then, and at least once.
RecommendResult make_lists(LoadedRecommender& model, ListRows& rows, FunctionRef<void()> flush,
                           Observer& observer) {
  const Options& options = model.options();
  const int64_t top = options.top.value_or(kUsualTop);
  LoadedRecommender::UserFile file;
  model.read_users(file);
  rows = {{input::user_column(model.schema()).name, file.integers}, model.item_ids()};
  flush();

  model.retriever().index_items();
  const PopularItems popular(model.catalogue().takers());
  RecommendResult result = {.out = options.out, .bad_rows = file.bad_rows};
  for_each_user_chunk(file.histories, top, [&](Retriever::Users users) {
    const std::vector<ItemList> lists =
        model.retriever().lists(users, popular, top, options.repeat);
    for (const auto& [user, list] : std::views::zip(users, lists)) {
      add_list(user.id, list, model.catalogue(), rows);
      result.popular_users += has_known_item(user) ? 0 : 1;
      result.rows += std::ssize(list);
    }
    flush();
    result.users += std::ssize(users);
    observer.rows_done(result.rows,
                       static_cast<double>(result.users) / static_cast<double>(file.users));
  });
  model.runtime().close_trace();
  return result;
}

}  // namespace

RecommendResult recommend(const std::string& model, const Settings& settings, Observer& observer) {
  LoadedRecommender loaded(model, settings, observer);
  const Options& options = loaded.options();
  if (!is_standard_output(options.out)) {
    refuse_to_write_in_data("--out", options.out, options.data);
    refuse_to_write_in_model("--out", options.out, loaded.saved());
  }
  RowWriter file(options.out, observer.stop_token(),
                 [&](std::string_view sentence) { observer.notice(sentence); });
  ListRows rows;
  const auto flush = [&] {
    write_lists(rows, file);
    rows = {{rows.owners.name, rows.owners.integers}, {rows.items.name, rows.items.integers}};
  };
  const RecommendResult result = make_lists(loaded, rows, flush, observer);
  file.finish();
  return result;
}

ListRows recommend_in_memory(const std::string& model, const Settings& settings,
                             Observer& observer) {
  LoadedRecommender loaded(model, settings, observer);
  ListRows rows;
  make_lists(loaded, rows, [] {}, observer);
  return rows;
}

ListRows similar_items(const std::string& model, const std::vector<std::string>& ids,
                       const Settings& settings, Observer& observer) {
  LoadedRecommender loaded(model, settings, observer);
  const input::Catalogue& catalogue = loaded.catalogue();
  ItemIndex& index = loaded.retriever().index_items();
  std::vector<float> queries;
  std::vector<std::vector<int32_t>> own;
  for (const std::string& id : ids) {
    const int32_t item = catalogue.find(input::key_in(input::item_column(loaded.schema()), id));
    if (item == input::Catalogue::kUnknown)
      throw InputError("the model has no item {}.", quote(id));
    std::ranges::copy(index.vector_of(item), std::back_inserter(queries));
    own.push_back({item});
  }
  const std::vector<ItemList> lists =
      index.search(queries, own, loaded.options().top.value_or(kUsualTop), observer.stop_token());
  ListRows rows = {loaded.item_ids()};
  rows.items = {"similar", rows.owners.integers};
  for (const auto& [item, list] : std::views::zip(own, lists))
    add_list(catalogue[item.front()].id, list, catalogue, rows);
  return rows;
}

}  // namespace spate
