#include "spate/job/recommend/tower_export.h"

#include <cmath>
#include <ranges>

#include "spate/io/input/events/event_schema.h"
#include "spate/io/onnx/export.h"

namespace spate {
namespace {

// Calls visit(items, vectors) on some items at a time.
void for_each_items(LoadedRecommender& model, const auto& visit) {
  constexpr int32_t kAtOnce = 8192;
  const ItemIndex& index = model.retriever().index_items();
  const input::Catalogue& catalogue = model.catalogue();
  for (const auto items : std::views::iota(0, catalogue.size()) | std::views::chunk(kAtOnce)) {
    std::vector<float> vectors;
    for (const int32_t item : items)
      std::ranges::copy(index.vector_of(item), std::back_inserter(vectors));
    visit(std::span(catalogue.items()).subspan(items.front(), items.size()), vectors);
  }
}

int64_t write_item_vectors(LoadedRecommender& model, RowWriter& file) {
  IdColumn column = model.item_ids();
  for_each_items(model, [&](auto items, const std::vector<float>& vectors) {
    column.ids.clear();
    for (const input::CatalogueItem& item : items) column.ids.push_back(item.id);
    write_vectors(column, vectors, model.retriever().dim(), file);
  });
  return model.catalogue().size();
}

int64_t write_user_vectors(LoadedRecommender& model, RowWriter& file) {
  LoadedRecommender::UserFile all;
  model.read_users(all);
  IdColumn column = {input::user_column(model.schema()).name, all.integers};
  write_vectors(column, {}, model.retriever().dim(), file);
  for_each_user_chunk(all.histories, 1, [&](Retriever::Users users) {
    column.ids.clear();
    for (const input::UserHistory& user : users) column.ids.emplace_back(user.id);
    write_vectors(column, model.retriever().user_vectors(users), model.retriever().dim(), file);
  });
  return all.users;
}

}  // namespace

int64_t export_vectors(LoadedRecommender& model, Observer& observer) {
  const Options& options = model.options();
  const SchemaColumn* named = model.schema().find(options.vectors);
  const SchemaColumn& user = input::user_column(model.schema());
  const SchemaColumn& item = input::item_column(model.schema());
  if (named != &user && named != &item) {
    throw InputError("--vectors takes the model's column of items, {}, or of users, {}.",
                     quote(item.name), quote(user.name));
  }
  if (named == &user && options.data.empty()) {
    throw InputError(
        "a user's vector comes from their events, which the model does not keep. Name them: spate "
        "export MODEL EVENTS --vectors {}",
        shell_word(user.name));
  }
  RowWriter file(options.out, observer.stop_token());
  const int64_t written =
      named == &user ? write_user_vectors(model, file) : write_item_vectors(model, file);
  file.finish();
  return written;
}

ExportedTower export_user_tower(LoadedRecommender& model, OnnxFiles& files,
                                const std::stop_token& stop) {
  Runtime& runtime = model.runtime();
  Allocator& allocator = runtime.allocator();
  const Schema schema = input::user_tower_schema(model.schema());
  LoadedModel tower(Recipe::of(schema, model.card().options.options()),
                    model.saved().dense(allocator), runtime.compute(), runtime.pool());
  tower.load_rows(model.saved(), stop);
  const int64_t dim = model.retriever().dim();
  for_each_items(model, [&](auto items, std::vector<float>& vectors) {
    // The graph normalises them again, which then changes nothing.
    for (float& value : vectors) value *= std::sqrt(static_cast<float>(dim));
    const auto keys =
        items | std::views::transform(&input::CatalogueItem::key) | std::ranges::to<std::vector>();
    tower.table().restore(
        Section::kRows,
        {{"key", Tensor::of(allocator, keys)},
         {"space", Tensor::of(allocator, std::vector<uint16_t>(keys.size()))},
         {"weights", Tensor::of(allocator, vectors).reshape({std::ssize(keys), dim})}});
  });
  return {export_onnx({.schema = schema,
                       .network = tower.network(),
                       .table = tower.table(),
                       .digest = model.card().result.kept.digest},
                      files),
          tower.table().rows()};
}

}  // namespace spate
