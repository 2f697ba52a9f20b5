#include "spate/io/output/click_log.h"

#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "spate/base/error.h"
#include "spate/base/random.h"
#include "spate/io/arrow_memory.h"
#include "spate/io/output/row_writer.h"
#include "spate/objectives/metrics.h"
#include "spate/objectives/objective.h"

namespace spate {
namespace {

constexpr std::array kCountries = {"US", "IN", "BR", "DE", "JP", "GB", "FR", "MX",
                                   "ID", "NG", "KR", "CA", "ES", "IT", "TR", "AU"};
constexpr std::array kDevices = {"phone", "desktop", "tablet", "tv"};

// What a random value is for.
enum Salt { kUser, kItem, kCategory, kPublisher, kCountry, kDevice, kPrice, kAge, kTaste, kFit };

// A fixed value for each ID, with mean 0 and variance 1.
double effect(Salt salt, int64_t id, int which = 0) {
  return (unit_interval(hash_of(salt, id, which)) - 0.5) * std::sqrt(12.0);
}

// A rank below `count`, with a chance that falls as rank^-1.1.
int64_t power_law(double uniform, int64_t count) {
  constexpr double kPower = -0.1;
  const double top = std::pow(static_cast<double>(count + 1), kPower);
  return std::min(static_cast<int64_t>(std::pow(1 + uniform * (top - 1), 1 / kPower)), count) - 1;
}

// A rank that is fixed for an ID, as an item's category is.
int64_t attribute(Salt salt, int64_t id, int64_t count) {
  return power_law(unit_interval(hash_of(salt, id)), count);
}

struct Impression {
  explicit Impression(Random random)
      : user(power_law(random.uniform(), 200'000)),
        item(power_law(random.uniform(), 50'000)),
        category(attribute(kCategory, item, 40)),
        publisher(power_law(random.uniform(), 500)),
        country(attribute(kCountry, user, kCountries.size())),
        device(power_law(random.uniform(), kDevices.size())),
        hour(static_cast<int64_t>(random.below(24))),
        position(1 + power_law(random.uniform(), 10)),
        age(random.uniform() < 0.15 ? std::nullopt
                                    : std::optional(std::llround(42 + 14 * effect(kAge, user)))),
        price(std::round(2000 * std::exp(effect(kPrice, item) + random.uniform(-0.2F, 0.2F))) /
              100),
        chance(Target().score(static_cast<float>(logit()))),
        clicked(random.uniform() < chance) {}

  double logit() const {
    const double singles = 0.4 * effect(kUser, user) + 0.5 * effect(kItem, item) +
                           0.3 * effect(kCategory, category) + 0.3 * effect(kPublisher, publisher);
    const double pairs = 0.5 * effect(kTaste, country, 1) * effect(kTaste, category, 2) +
                         0.4 * effect(kFit, device, 1) * effect(kFit, publisher, 2);
    const double numbers = 0.25 * std::sin(static_cast<double>(hour) * std::numbers::pi / 12) -
                           0.5 * std::log(static_cast<double>(position)) -
                           0.2 * std::log(price / 20) +
                           0.01 * static_cast<double>(42 - age.value_or(42));
    return singles + pairs + numbers - 1.5;
  }

  int64_t user, item, category, publisher, country, device, hour, position;
  std::optional<int64_t> age;
  double price;
  float chance;
  bool clicked;
};

std::shared_ptr<arrow::RecordBatch> as_columns(std::span<const Impression> rows) {
  arrow::FieldVector fields;
  arrow::ArrayVector columns;
  const auto add = [&](const char* name, auto&& builder, auto value_of) {
    for (const Impression& row : rows) {
      const std::optional value = std::invoke(value_of, row);
      need_memory(value ? builder.Append(*value) : builder.AppendNull());
    }
    fields.push_back(arrow::field(name, builder.type()));
    need_memory(builder.Finish(&columns.emplace_back()));
  };
  const auto hex_id = [](char prefix, int64_t Impression::* id) {
    return [=](const Impression& row) {
      return fmt::format("{}{:08x}", prefix, hash_of(prefix, row.*id) >> 32);
    };
  };
  using Whole = arrow::Int64Builder;
  using Text = arrow::StringBuilder;
  add("clicked", Whole(), &Impression::clicked);
  add("user", Text(), hex_id('u', &Impression::user));
  add("item", Text(), hex_id('i', &Impression::item));
  add("category", Text(), [](const Impression& row) { return fmt::format("c{}", row.category); });
  add("publisher", Text(), hex_id('p', &Impression::publisher));
  add("country", Text(),
      [](const Impression& row) { return std::string(kCountries[row.country]); });
  add("device", Text(), [](const Impression& row) { return std::string(kDevices[row.device]); });
  add("hour", Whole(), &Impression::hour);
  add("position", Whole(), &Impression::position);
  add("age", Whole(), &Impression::age);
  add("price", arrow::DoubleBuilder(), &Impression::price);
  return arrow::RecordBatch::Make(arrow::schema(fields), std::ssize(rows), columns);
}

}  // namespace

std::optional<double> write_click_log(const std::string& path, int64_t rows, uint64_t seed,
                                      const std::stop_token& stop,
                                      FunctionRef<void(int64_t)> progress) {
  constexpr int64_t kRowsAtOnce = 8192;
  RowWriter file(path, stop);
  Auc best;
  std::vector<Impression> batch;
  for (int64_t done = 0; done < rows;) {
    batch.clear();
    for (const int64_t end = std::min(rows, done + kRowsAtOnce); done < end; ++done) {
      const Impression& row = batch.emplace_back(Random(hash_of(seed, done)));
      best.add(row.chance, row.clicked);
    }
    file.write(*as_columns(batch));
    throw_if_stopped(stop);
    progress(done);
  }
  file.finish();
  return best.value();
}

}  // namespace spate
