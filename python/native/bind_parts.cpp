// The loader and the growing table, for spate.torch.

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <nlohmann/json.hpp>

#include <functional>
#include <mutex>

#include "python/native/arrays.h"
#include "python/native/fork.h"
#include "python/native/job_thread.h"
#include "spate/parts/embedding_store.h"
#include "spate/parts/loader.h"

namespace spate::python {
namespace {

using namespace nb::literals;

// A part goes on working between Python's calls, so its notices wait until Python asks.
template <class Part>
class Held final : public Observer {
 public:
  // Making one may take long, so that is a job which Ctrl-C stops.
  template <class... Args>
  explicit Held(const Args&... args) {
    JobThread(stop_).run([&] { part_.reset(new Part(args..., *this)); });
  }
  ~Held() override {
    if (!birthplace_.is_here()) return;
    stop_.request_stop();
    const nb::gil_scoped_release unlocked;
    part_.reset();
  }

  // For what is settled when the part is made.
  const Part* operator->() const { return part_.get(); }

  // Runs work(part) without the GIL.
  template <class Work>
  auto call(Work work) {
    if (!part_->uses_other_threads()) {
      const BetweenForks released;
      return work(*part_);
    }
    if (!birthplace_.is_here()) {
      throw InputError(
          "this Reader or Embedding was made before a fork, and its threads and connections stayed "
          "with the parent. Make it in the process that uses it.");
    }
    const nb::gil_scoped_release released;
    return work(*part_);
  }

  std::stop_token stop_token() const override { return stop_.get_token(); }
  void notice(std::string_view sentence) override {
    const std::scoped_lock lock(mutex_);
    notices_.emplace_back(sentence);
  }
  std::vector<nb::str> take_notices() {
    const std::scoped_lock lock(mutex_);
    std::vector<nb::str> texts;
    for (const std::string& sentence : std::exchange(notices_, {}))
      texts.push_back(text_of(sentence));
    return texts;
  }

 private:
  const Birthplace birthplace_;
  std::stop_source stop_;
  std::mutex mutex_;
  std::vector<std::string> notices_;
  ProcessOwned<Part> part_;
};

using HeldLoader = Held<Loader>;
using HeldStore = Held<EmbeddingStore>;

std::optional<Schema> schema_of(const std::optional<std::string>& json) {
  if (!json) return std::nullopt;
  return nlohmann::json::parse(*json).get<Schema>();
}

// It leaves out those that are absent.
Arrays share_arrays(const NamedTensors& tensors, const std::shared_ptr<const void>& allocator) {
  Arrays arrays;
  for (const auto& [name, tensor] : tensors) {
    if (tensor) arrays[name] = share_array(tensor, allocator);
  }
  return arrays;
}

std::optional<Arrays> next_batch(HeldLoader& loader) {
  const std::optional<Batch> batch = loader.call(std::mem_fn(&Loader::next));
  if (!batch) return std::nullopt;
  const BatchKeys& keys = batch->keys;
  const BatchInputs& inputs = batch->inputs;
  return share_arrays({{"keys", keys.keys},
                       {"spaces", keys.spaces},
                       {"shows", keys.shows},
                       {"clicks", keys.clicks},
                       {"cells.index", inputs.ids.index.values},
                       {"cells.offsets", inputs.ids.index.offsets},
                       {"cells.weights", inputs.ids.weights},
                       {"uses.index", inputs.uses.index.values},
                       {"uses.offsets", inputs.uses.index.offsets},
                       {"uses.weights", inputs.uses.weights},
                       {"numbers", inputs.numbers},
                       {"labels", inputs.labels},
                       {"weights", inputs.weights}},
                      loader->memory());
}

void bind_loader(nb::module_& module) {
  nb::class_<HeldLoader>(module, "Loader")
      .def(
          "__init__",
          [](HeldLoader* loader, const Settings& settings, const std::optional<std::string>& schema,
             bool labelled,
             int ranks) { new (loader) HeldLoader(settings, schema_of(schema), labelled, ranks); },
          "settings"_a, "schema"_a.none(), "labelled"_a, "ranks"_a)
      .def("schema", [](HeldLoader& loader) { return nlohmann::json(loader->schema()).dump(); })
      .def("fields",
           [](HeldLoader& loader) {
             std::vector<std::string> names;
             for (const KeySpace& space : loader->schema().spaces()) names.push_back(space.name);
             return names;
           })
      .def("numbers", [](HeldLoader& loader) { return loader->schema().numbers(); })
      .def("bad_rows",
           [](HeldLoader& loader) { return loader.call(std::mem_fn(&Loader::bad_rows)); })
      .def("order_digest",
           [](HeldLoader& loader) { return loader.call(std::mem_fn(&Loader::order_digest)); })
      .def(
          "start",
          [](HeldLoader& loader, int64_t pass) {
            loader.call([&](Loader& part) { part.start(pass); });
          },
          "epoch"_a)
      .def("next", next_batch)
      .def("take_notices", &HeldLoader::take_notices);
}

void bind_store(nb::module_& module) {
  nb::class_<HeldStore>(module, "EmbeddingStore")
      .def(
          "__init__",
          [](HeldStore* store, const Settings& settings, const std::optional<std::string>& schema,
             const std::string& name) { new (store) HeldStore(settings, schema_of(schema), name); },
          "settings"_a, "schema"_a.none(), "name"_a)
      .def("rows", [](HeldStore& store) { return store.call(std::mem_fn(&EmbeddingStore::rows)); })
      .def(
          "pull",
          [](HeldStore& store, const Values<uint64_t>& keys, const Values<uint16_t>& spaces) {
            return share_array(store.call([&](EmbeddingStore& part) {
              return part.pull(span_of(keys), span_of(spaces));
            }),
                               store->memory());
          },
          "keys"_a, "spaces"_a)
      .def(
          "look_up",
          [](HeldStore& store, const Values<uint64_t>& keys) {
            return share_array(
                store.call([&](EmbeddingStore& part) { return part.look_up(span_of(keys)); }),
                store->memory());
          },
          "keys"_a)
      .def(
          "push",
          [](HeldStore& store, const Values<uint64_t>& keys, const Values<uint16_t>& spaces,
             const Values<float>& shows, const Values<float>& clicks,
             const Values<float>& gradients, int64_t pass) {
            const KeyCounts seen = {span_of(keys), span_of(spaces), span_of(shows),
                                    span_of(clicks)};
            store.call([&](EmbeddingStore& part) { part.push(seen, span_of(gradients), pass); });
          },
          "keys"_a, "spaces"_a, "shows"_a, "clicks"_a, "gradients"_a, "epoch"_a)
      .def("save",
           [](HeldStore& store) {
             return share_arrays(store.call(std::mem_fn(&EmbeddingStore::save)), store->memory());
           })
      .def(
          "restore",
          [](HeldStore& store, const std::map<std::string, Given>& arrays) {
            store.call([&](EmbeddingStore& part) {
              NamedTensors saved;
              for (const auto& [name, array] : arrays)
                saved[name] = copy_tensor(array, part.allocator());
              part.restore(saved);
            });
          },
          "saved"_a)
      .def("take_notices", &HeldStore::take_notices);
}

}  // namespace

void bind_parts(nb::module_& module) {
  bind_loader(module);
  bind_store(module);
}

}  // namespace spate::python
