// Everything that a user can set, and the one declaration of each option from which flags, TOML
// keys, a model's record of its options and the reference page all come.

#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "spate/allreduce/dgc_update.h"
#include "spate/comm/wire.h"
#include "spate/data/buffered_reader.h"
#include "spate/downpour/lease.h"
#include "spate/embedding/table_options.h"
#include "spate/io/input/options.h"
#include "spate/memory/allocator.h"
#include "spate/rpc/security.h"
#include "spate/scope/scope_monitor.h"

namespace spate {

// What a user asked for. A value that is absent, empty or outside its option's range is left to
// Spate; what a run then decides is its Recipe.
struct Options {
  std::vector<std::string> data;
  std::string out;
  InputOptions input;
  std::vector<std::string> keep;
  std::string onnx;
  std::string vectors;
  size_t external_from = 2'000'000'000;

  std::string group;
  std::vector<std::string> by;
  std::string baseline;
  std::string report;
  std::vector<std::string> history;

  std::optional<int64_t> top;
  bool repeat = false;
  std::optional<int64_t> negatives;
  std::optional<float> temperature;
  std::optional<int64_t> max_history;
  std::optional<int> blocks;
  std::optional<int> heads;

  std::string model;
  int dim = 16;
  std::vector<int> hidden = {128, 64};
  bool wide = false;
  bool layer_norm = false;
  int cross_layers = 2;
  int cross_rank = 0;
  int experts = 4;
  std::optional<int> members;
  std::string counts;

  std::string optimizer = "adam";
  std::optional<float> lr;
  std::optional<float> sparse_lr;
  std::optional<float> damping;
  std::optional<float> anneal;
  std::optional<float> weight_decay;
  std::optional<float> sparse_decay;
  std::optional<float> id_dropout;
  float dropout = 0;
  std::optional<int64_t> batch_size;
  std::optional<int64_t> epochs;
  std::vector<std::string> valid;
  std::string shuffle = "rows";
  double negative_rate = 1;
  int64_t seed = 0;

  int64_t min_count = 1;
  TableOptions table;  // those of its fields that have a flag

  int64_t checkpoint_every = 0;
  bool resume = false;
  std::string init_from;
  bool force = false;

  bool follow = false;
  std::optional<float> publish_every;
  std::string kafka_config;

  std::string compress = "none";
  DgcOptions dgc;
  std::string wire = "fp32";
  double peer_timeout = 60;

  std::string mode = "sync";
  std::vector<std::string> servers;
  SecurityOptions security;
  int64_t message_limit = 1024;  // KiB
  bool replace = false;
  std::optional<int> train_threads;
  int64_t pull_every = 1;
  int64_t max_stale = 4;
  int max_pushes = 2;
  double lease_seconds = QueueOptions().lease_seconds;
  int64_t slow_start = QueueOptions().slow_start;

  std::string listen = "127.0.0.1:7070";
  std::string dir;
  size_t max_memory = 0;
  double checkpoint_seconds = 0;

  std::string http = "127.0.0.1:8000";
  std::string grpc;

  std::string device = "cpu";
  std::string precision = "auto";
  std::optional<int> threads;
  std::string trace;

  std::string allocator = "pool";
  AllocatorOptions pools;
  MonitorOptions scopes;
  BufferOptions buffer;
  std::optional<size_t> input_cache;
  std::optional<size_t> device_table;

  int64_t rows = 1'000'000;

  bool has_counts() const { return !counts.empty() && counts != "none"; }
  Wire row_wire() const { return wire == "bf16" ? Wire::kBf16 : Wire::kFp32; }
};

// A set of commands.
enum Command : unsigned {
  kTrain = 1,
  kEval = 2,
  kPredict = 4,
  kInspect = 8,
  kSynth = 16,
  kDemo = 32,
  kServer = 64,
  kExport = 128,
  kRollback = 256,
  kRecommend = 512,
  kServe = 1024,
};

std::string_view format_as(Command command);

// What there is to say of an option beyond its name and its help.
struct OptionRules {
  // Each role has the consequences of those before it.
  enum class Role {
    kIncidental,  // does not decide what is learnt
    kRun,         // is recorded in the model, and --resume refuses a change
    kRecipe,      // --init-from carries it over unless it is given
    kFixed,       // --init-from refuses a change
  };

  // How the items of a list are told apart on a command line. Repeating a flag always adds to it.
  enum class Split { kCommas, kWords, kNever };

  struct Range {
    double least = 0;
    double most = std::numeric_limits<double>::infinity();
    bool open = false;  // `least` itself is not allowed

    bool holds(double value) const {
      return (open ? value > least : value >= least) && value <= most;
    }
  };

  Role role = Role::kIncidental;
  // The default in words, where the field's first value, for which {} stands, does not tell it all.
  std::string_view otherwise;
  // Whether it has a bearing on a run, given the options that the run recorded. Null for always.
  bool (*applies)(const Options&) = nullptr;
  Range range;
  std::vector<std::string> choices;
  Split split = Split::kCommas;
  unsigned commands = 0;      // by default, those of its group
  size_t least_bytes = kMiB;  // of a size other than 0. A smaller one has probably lost its unit
};

struct Option : OptionRules {
  // A size_t is a number of bytes, which may be written with a unit.
  using Field = std::variant<bool*, int*, int64_t*, size_t*, float*, double*, std::string*,
                             std::optional<int>*, std::optional<int64_t>*, std::optional<size_t>*,
                             std::optional<float>*, std::vector<int>*, std::vector<std::string>*>;

  Option(std::string_view flag, Field where, std::string_view placeholder,
         std::string_view sentence, OptionRules rules = {})
      : OptionRules(std::move(rules)),
        name(flag),
        field(where),
        value(placeholder),
        help(sentence) {}

  std::string_view name;
  Field field;
  std::string_view value;  // what help calls it
  std::string_view help;
  std::string_view group;
  bool per_rank = false;  // the ranks of a job may differ in it

  bool is_flag() const { return std::holds_alternative<bool*>(field); }
  bool is_list() const {
    return std::holds_alternative<std::vector<int>*>(field) ||
           std::holds_alternative<std::vector<std::string>*>(field);
  }

  // Sets the field. Throws an InputError that names the option and says what it takes.
  void parse(const std::vector<std::string>& items) const;
  // The field as text that parse() reads back. Nothing if it is left to Spate.
  std::vector<std::string> text() const;
  // The same for people: one string, with numbers to six digits.
  std::string shown() const;
  // The help, with the choices.
  std::string describe() const;
  // What holds if it is not given, if the field has not been set. Empty if there is nothing to say.
  std::string describe_default() const;
};

// Every option, in the order of the help, each pointing into `options`. Two may share a name if no
// command has both.
std::vector<Option> declare(Options& options);

}  // namespace spate
