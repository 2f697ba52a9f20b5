#include "spate/config/options.h"

#include <algorithm>
#include <array>
#include <bit>

#include "spate/models/model.h"

namespace spate {
namespace {

using enum Option::Role;
using enum Option::Split;
using OptionList = std::vector<Option>;

constexpr unsigned kScoring = kEval | kPredict | kRecommend;
constexpr unsigned kReading = kTrain | kScoring | kInspect;
constexpr unsigned kComputing = kTrain | kScoring | kDemo;

constexpr Option::Range kPositive = {.open = true};
constexpr Option::Range kMebibytes = {0, 1 << 30};

// When an option has a bearing on a run.
bool scores_rows(const Options& o) { return o.input.user.empty(); }
bool has_embeddings(const Options& o) { return find_model(o.model).uses_vectors; }
bool has_mlp(const Options& o) { return scores_rows(o) && find_model(o.model).uses_hidden; }
bool has_dropout(const Options& o) { return !scores_rows(o) || has_mlp(o); }
bool is_dcn(const Options& o) { return o.model == "dcn"; }
bool is_mmoe(const Options& o) { return o.model == "mmoe"; }
bool is_downsampled(const Options& o) { return o.negative_rate != 1; }
bool compresses(const Options& o) { return o.compress != "none"; }
bool rounds_rows(const Options& o) { return o.row_wire() != Wire::kFp32; }
bool is_async(const Options& o) { return o.mode == "async"; }
bool sweeps(const Options& o) {
  return o.table.eviction.min_score > 0 || o.table.eviction.max_unseen_steps > 0;
}
bool evicts(const Options& o) { return sweeps(o) || o.table.max_bytes > 0; }

// clang-format off
OptionList basics(Options& o) {
  return {
      {"data", &o.data, "DATA", "Files, folders, globs, s3:// addresses, or - for standard input",
       {.split = kWords, .commands = kReading}},
      {"data", &o.data, "EVENTS", "The events of the users to embed",
       {.split = kWords, .commands = kExport}},
      {"out", &o.out, "MODEL", "The folder to write the model to", {.commands = kTrain}},
      {"out", &o.out, "FILE", "The .csv, .tsv or .parquet file to write",
       {.otherwise = "standard output", .commands = kPredict | kRecommend | kSynth}},
      {"out", &o.out, "FILE", "The .parquet file for --vectors", {.commands = kExport}},
      {"out", &o.out, "DIR", "The folder for the logs and models",
       {.otherwise = "spate-demo", .commands = kDemo}},
      {"keep", &o.keep, "COL,...", "Input columns to copy beside the scores",
       {.commands = kPredict}},
      {"onnx", &o.onnx, "FILE", "The ONNX file to write; a recommender exports its user tower",
       {.commands = kExport}},
      {"vectors", &o.vectors, "COL", "Write the embeddings of a recommender's item or user column",
       {.commands = kExport}},
      {"external-from", &o.external_from, "SIZE",
       "Store ONNX weights in a second file from this size up; 0 for always",
       {.commands = kExport}},
      {"rows", &o.rows, "N", "Rows to generate", {.range = {1}, .commands = kSynth | kDemo}},
  };
}

OptionList evaluation(Options& o) {
  return {
      {"group", &o.group, "COL", "Add the grouped AUC (GAUC) by this column, such as the user"},
      {"by", &o.by, "COL,...", "Add the metrics of each of these columns' commonest values"},
      {"baseline", &o.baseline, "MODEL", "Compare with this model on the same rows"},
      {"report", &o.report, "FILE", "Write an HTML report, with plots and feature importance"},
      {"history", &o.history, "EVENTS", "The users' earlier events, for a recommender",
       {.otherwise = "hold out each user's last events", .split = kWords}},
  };
}

OptionList recommending(Options& o) {
  return {
      {"user", &o.input.user, "COL", "Train a recommender on unlabelled events: the user column",
       {.role = kFixed, .commands = kTrain | kInspect}},
      {"item", &o.input.item, "COL", "The item column of those events",
       {.role = kFixed, .commands = kTrain | kInspect}},
      {"top", &o.top, "K", "Items in a list",
       {.role = kRecipe, .otherwise = "10", .range = {1, 10'000},
        .commands = kTrain | kEval | kRecommend}},
      {"repeat", &o.repeat, "", "Allow items that the user has already taken",
       {.commands = kTrain | kEval | kRecommend}},
      {"negatives", &o.negatives, "N", "Negatives of the sampled softmax",
       {.role = kRecipe, .otherwise = "256 for sasrec, 4096 for two_tower", .range = {1, 1 << 16}}},
      {"temperature", &o.temperature, "T", "The softmax takes cosine(user, item) / T",
       {.role = kRecipe, .otherwise = "0.1 for sasrec, 0.08 for two_tower", .range = {0.01, 10}}},
      {"max-history", &o.max_history, "N",
       "Events of a user that are trained on together; with --time, the latest N make their list",
       {.role = kFixed, .otherwise = "50 for sasrec, 30 for two_tower", .range = {2, 4096}}},
      {"blocks", &o.blocks, "N", "Self-attention blocks of sasrec",
       {.role = kFixed, .otherwise = "1", .range = {1, 16}}},
      {"heads", &o.heads, "N", "Attention heads in each block",
       {.role = kFixed, .otherwise = "1", .range = {1, 64}}},
  };
}

OptionList files(InputOptions& o) {
  return {
      {"format", &o.format, "NAME", "The file format",
       {.role = kRun, .otherwise = "detected", .choices = input_formats()}},
      {"no-header", &o.no_header, "", "The first line is data; columns are named c1, c2, ...",
       {.role = kRun}},
      {"delimiter", &o.delimiter, "TEXT", "The field delimiter; \\t is a tab",
       {.role = kRun, .otherwise = "detected"}},
      {"encoding", &o.encoding, "NAME",
       "The encoding of text that is not UTF-8, such as windows-1252", {.role = kRun}},
      {"decimal", &o.decimal, "MARK", "The decimal mark, where 1,234 is ambiguous",
       {.role = kRun, .choices = {"point", "comma"}}},
      {"date-order", &o.date_order, "ORDER", "How to read a date such as 01/02/2024",
       {.role = kRun, .choices = {"dmy", "mdy", "ymd"}}},
      {"slots", &o.slots, "NAME,...", "The names of a multislot file's slots", {.role = kRecipe}},
      {"max-bad-rows", &o.max_bad_rows, "N", "Skip and count up to N unreadable rows",
       {.otherwise = "{}, or any number in a live run"}},
  };
}

OptionList labels(InputOptions& o) {
  return {
      {"label", &o.label, "COL,...", "Binary labels to predict; several make a multi-task model",
       {.role = kRun, .otherwise = "a column named label, click or clicked"}},
      {"regress", &o.regress, "COL,...", "Regression targets, such as watch time", {.role = kRun}},
      {"rank", &o.rank, "COL", "Learn to rank each group's rows by this graded or binary label",
       {.role = kFixed, .commands = kTrain | kInspect}},
      {"group", &o.group, "COL", "The query or request column that --rank ranks within",
       {.role = kFixed, .otherwise = "qid", .commands = kTrain | kInspect}},
      {"positive", &o.positive, "V,...",
       "Label values that mean yes; not needed for 0/1, -1/+1, true/false, yes/no, t/f or y/n",
       {.role = kRun}},
      {"negative", &o.negative, "V,...", "Label values that mean no, if the sample lacks some",
       {.role = kRun}},
      {"weight", &o.weight, "COL", "Sample weights, for the loss and the metrics", {.role = kRun}},
  };
}

OptionList columns(InputOptions& o) {
  return {
      {"numeric", &o.numeric, "COL,...", "Read these columns as numbers", {.role = kRecipe}},
      {"categorical", &o.categorical, "COL,...", "Read these columns as IDs", {.role = kRecipe}},
      {"text", &o.text, "COL,...", "Read these columns as bags of words", {.role = kRecipe}},
      {"ignore", &o.ignore, "COL,...", "Leave these columns out", {.role = kRecipe}},
      {"numbers", &o.numbers, "HOW", "Whether numbers are also embedded, by bucket and exact value",
       {.role = kFixed, .choices = {"embed", "plain"}}},
      {"list", &o.list, "COL:SEP",
       "Split a column into IDs at SEP, or with COL:SEP:SEP2 into IDs and weights; repeatable",
       {.role = kRun, .split = kNever, .commands = kReading}},
      {"share", &o.share, "COL,COL,...",
       "Share embeddings among these columns, such as an item and a history; repeatable",
       {.role = kFixed, .split = kNever}},
      {"join", &o.join, "FILE:COL",
       "Join a side table on COL, or with FILE:COL=KEY on its KEY, and keep it in the model; "
       "repeatable", {.split = kNever}},
      {"pooling", &o.pooling, "HOW", "How a list's embeddings are pooled",
       {.role = kFixed, .otherwise = "mean, or sum if weighted", .choices = {"sum", "mean"}}},
  };
}

OptionList model(Options& o) {
  std::vector<std::string> names = model_names();
  std::ranges::move(recommender_names(), std::back_inserter(names));
  return {
      {"model", &o.model, "NAME", "The architecture",
       {.role = kFixed,
        .otherwise = "deepfwfm; deepfm over 100 fields; mmoe for multi-task; mlp to rank without "
                     "IDs; with --user, two_tower, or sasrec with --time",
        .choices = names}},
      {"dim", &o.dim, "N", "The embedding dimension",
       {.role = kFixed, .otherwise = "{}; 128 for sasrec, 192 for two_tower",
        .applies = has_embeddings, .range = {1, 4096}}},
      {"hidden", &o.hidden, "N,N,...", "The widths of the MLP's hidden layers",
       {.role = kFixed, .applies = has_mlp, .range = {1, 1 << 16}}},
      {"layer-norm", &o.layer_norm, "", "Normalise each hidden layer's output", {.role = kFixed}},
      {"wide", &o.wide, "", "Add a linear weight for each ID, as lr and the FMs have",
       {.role = kFixed}},
      {"cross-layers", &o.cross_layers, "N", "Cross layers of dcn",
       {.role = kFixed, .applies = is_dcn, .range = {1, 64}}},
      {"cross-rank", &o.cross_rank, "N", "Their rank; 0 for full",
       {.role = kFixed, .applies = is_dcn, .range = {0, 1 << 16}}},
      {"experts", &o.experts, "N", "Experts of mmoe",
       {.role = kFixed, .applies = is_mmoe, .range = {1, 256}}},
      {"counts", &o.counts, "WHAT",
       "Add show and click counts of IDs, or of chosen pairs of IDs too, as features",
       {.role = kFixed, .otherwise = "pairs for deepfwfm on a small unweighted input, else none",
        .choices = {"none", "ids", "pairs"}}},
      {"members", &o.members, "N", "Train an ensemble of N models",
       {.role = kFixed,
        .otherwise = "1; on a small input with early stopping and no table cap, 4, or 2 with counts",
        .range = {1, 64}}},
  };
}

OptionList training(Options& o) {
  return {
      {"epochs", &o.epochs, "N", "Make exactly N passes over the input",
       {.role = kRun, .otherwise = "stop early, and keep the best model", .range = {1}}},
      {"valid", &o.valid, "DATA|none", "The validation set",
       {.otherwise = "hold out part of the input", .split = kWords}},
      {"time", &o.input.time, "COL|none",
       "Validate on the latest rows by this column; with --user, learn from its order",
       {.role = kRun, .otherwise = "a date or timestamp column, if there are labels",
        .commands = kTrain | kInspect}},
      {"shuffle", &o.shuffle, "HOW", "Shuffle, or keep the input's order",
       {.role = kRecipe, .otherwise = "{}, or none for a log whose IDs come and go",
        .applies = scores_rows, .choices = {"rows", "none"}}},
      {"batch-size", &o.batch_size, "N", "Rows in a step",
       {.role = kRecipe,
        .otherwise = "1024; fewer on a small input, and on a large one 256 a thread, up to 16384",
        .range = {1, 1 << 20}}},
      {"optimizer", &o.optimizer, "NAME", "The optimiser of dense weights",
       {.role = kFixed, .choices = {"adam", "momentum", "nesterov"}}},
      {"lr", &o.lr, "RATE", "The learning rate of dense weights",
       {.role = kRecipe,
        .otherwise = "for adam 0.001, or 0.01 without an MLP, and more for a batch over 1024; "
                     "else 0.05",
        .range = kPositive}},
      {"damping", &o.damping, "SHARE",
       "Subtract this share of a batch's mean error from each row's; at least 0.875 if async",
       {.role = kRun, .otherwise = "1 - 512 / batch size for a batch over 1024, else 0",
        .range = {0, 1}}},
      {"anneal", &o.anneal, "SHARE",
       "Decay the learning rates over this last share of each pass; not for a pipe",
       {.role = kRun, .otherwise = "0.3, or 0 if unshuffled", .range = {0, 1}}},
      {"sparse-lr", &o.sparse_lr, "RATE", "The learning rate of embeddings, in row-wise AdaGrad",
       {.role = kRecipe,
        .otherwise = "c / clamp(fields, 8, 100), where c is 2 for lr, 1 for one pass or a large "
                     "input, else 0.6; 0.05 for sasrec, 0.1 for two_tower",
        .range = kPositive}},
      {"weight-decay", &o.weight_decay, "RATE", "The L2 penalty of dense weights",
       {.role = kRun,
        .otherwise = "min(20 / rows, 0.001); 0 for one pass, --init-from or a recommender"}},
      {"sparse-decay", &o.sparse_decay, "RATE", "The L2 penalty of embeddings, applied lazily",
       {.role = kRun, .otherwise = "15 / rows; 0 in the same cases"}},
      {"id-dropout", &o.id_dropout, "K", "Drop an ID seen n times with probability K / (K + n)",
       {.role = kRun, .otherwise = "1; 0 for one pass or a recommender"}},
      {"dropout", &o.dropout, "SHARE", "Dropout after each hidden layer",
       {.role = kRecipe, .otherwise = "{}, or 0.2 for a recommender", .applies = has_dropout,
        .range = {0, 0.99}}},
      {"negative-rate", &o.negative_rate, "R",
       "The share of negatives that downsampling kept; scores are corrected for it",
       {.role = kRecipe, .applies = is_downsampled, .range = {0, 1, true}}},
      {"seed", &o.seed, "N", "The random seed",
       {.role = kRecipe, .commands = kTrain | kSynth | kDemo}},
  };
}

OptionList table(Options& o) {
  EvictionOptions& eviction = o.table.eviction;
  return {
      {"min-count", &o.min_count, "N", "Admit an ID once it has been seen N times",
       {.role = kRecipe, .range = {1}}},
      {"max-table-memory", &o.table.max_bytes, "SIZE",
       "Evict the lowest-scoring IDs to stay within a size such as 2GiB; 0 for no cap",
       {.role = kRecipe, .otherwise = "{}; a live run caps it by the machine's memory", .applies = evicts}},
      {"evict-below", &eviction.min_score, "SCORE",
       "Evict IDs whose score, shows + click-weight * clicks, decays below this; 0 for never",
       {.role = kRecipe, .applies = sweeps}},
      {"evict-after", &eviction.max_unseen_steps, "STEPS",
       "Evict IDs unseen for this long; 0 for never", {.role = kRecipe, .applies = sweeps}},
      {"evict-every", &eviction.sweep_every, "STEPS", "How often those two rules run",
       {.role = kRecipe, .applies = sweeps, .range = {1}}},
      {"half-life", &eviction.half_life, "STEPS", "The half-life of an ID's shows and clicks",
       {.role = kRecipe, .applies = evicts, .range = {1}}},
      {"click-weight", &eviction.click_weight, "W", "How many shows a click is worth",
       {.role = kRecipe, .applies = evicts}},
  };
}

OptionList continuing(Options& o) {
  return {
      {"checkpoint-every", &o.checkpoint_every, "STEPS", "Save a checkpoint this often",
       {.otherwise = "only when interrupted", .range = {1}}},
      {"resume", &o.resume, "", "Resume from the checkpoint in --out, if it has one"},
      {"init-from", &o.init_from, "MODEL",
       "Continue this model on new rows, with its schema and options"},
      {"force", &o.force, "", "Publish even if the input looks broken or the model worse"},
  };
}

OptionList live(Options& o) {
  return {
      {"follow", &o.follow, "", "Train live on files as they grow and appear"},
      {"publish-every", &o.publish_every, "SECONDS", "Train live, and publish this often",
       {.otherwise = "1 for --follow and Kafka", .range = {0, 1e6, true}}},
      {"kafka-config", &o.kafka_config, "FILE",
       "librdkafka properties, such as SASL and TLS, one KEY=VALUE a line"},
  };
}

OptionList serving(Options& o) {
  return {
      {"listen", &o.http, "HOST:PORT", "Where to serve HTTP; port 0 takes a free one"},
      {"grpc", &o.grpc, "HOST:PORT", "Also serve the Open Inference Protocol over gRPC"},
      {"threads", &o.threads, "N", "Threads that read requests, and as many that score large ones",
       {.otherwise = "every core", .range = {1, 4096}}},
  };
}

OptionList rolling_back(Options& o) {
  return {
      {"force", &o.force, "", "Bring back a model that an earlier rollback withdrew"},
  };
}

OptionList cluster(Options& o) {
  return {
      {"compress", &o.compress, "HOW", "Deep Gradient Compression of dense gradients",
       {.role = kRecipe, .applies = compresses, .choices = {"none", "dgc"}}},
      {"dgc-sparsity", &o.dgc.sparsity, "SHARE", "The final share of values held back each step",
       {.role = kRecipe, .applies = compresses, .range = {0, 1}}},
      {"dgc-begin", &o.dgc.begin_step, "STEP", "The step at which compression starts",
       {.role = kRecipe, .applies = compresses}},
      {"dgc-rampup", &o.dgc.rampup_steps, "STEPS", "How long sparsity then takes to rise",
       {.role = kRecipe, .applies = compresses, .range = {0, 1e15}}},
      {"dgc-clip", &o.dgc.clip, "NORM",
       "Clip each compressed gradient's norm to NORM / sqrt(ranks); 0 for never",
       {.role = kRecipe, .applies = compresses}},
      {"wire", &o.wire, "TYPE", "How embeddings and their gradients are sent",
       {.role = kRecipe, .applies = rounds_rows, .choices = {"fp32", "bf16"}}},
      {"peer-timeout", &o.peer_timeout, "SECONDS", "Fail if a rank or server is silent this long",
       {.range = {1, 1e6}, .commands = kTrain | kScoring}},
  };
}

OptionList with_servers(Options& o) {
  return {
      {"mode", &o.mode, "HOW", "Whether workers keep in step, or each goes at its own pace",
       {.role = kRun, .applies = is_async, .choices = {"sync", "async"}}},
      {"servers", &o.servers, "HOST:PORT,...", "The parameter servers, in the same order for all",
       {.otherwise = "one in this process, if async"}},
      {"replace", &o.replace, "", "Drop the servers' current job once its workers have gone"},
      {"message-limit", &o.message_limit, "KIB", "The largest message of embeddings or weights",
       {.range = {1, 4096}}},
      {"train-threads", &o.train_threads, "N", "Steps that a worker runs at once",
       {.otherwise = "2 a device, within --threads", .range = {1, 256}}},
      {"pull-every", &o.pull_every, "STEPS",
       "Pull dense weights after this many steps of a worker's slowest thread", {.range = {1}}},
      {"max-stale", &o.max_stale, "STEPS", "A thread waits after this many steps without a pull",
       {.range = {1}}},
      {"max-pushes", &o.max_pushes, "STEPS", "A thread waits once this many pushes are in flight",
       {.range = {1, 1024}}},
      {"lease-seconds", &o.lease_seconds, "SECONDS",
       "Reassign a worker's rows after this long without a step", {.range = {0.1, 1e6}}},
      {"slow-start", &o.slow_start, "STEPS",
       "A thread joins n others once the model has made STEPS * n^2 steps; 0 for at once"},
  };
}

OptionList server(Options& o) {
  return {
      {"listen", &o.listen, "HOST:PORT", "Where to listen; port 0 takes a free one"},
      {"dir", &o.dir, "DIR", "The folder that the server saves to and recovers from"},
      {"max-memory", &o.max_memory, "SIZE", "Refuse to grow past a size such as 64GiB",
       {.otherwise = "{}, which is 3/4 of the machine's or container's memory"}},
      {"checkpoint-seconds", &o.checkpoint_seconds, "SECONDS", "The time between checkpoints",
       {.otherwise = "so that saving takes about a tenth of the time", .range = {0, 1e6, true}}},
  };
}

OptionList security(SecurityOptions& o) {
  return {
      {"tls-cert", &o.certificate, "FILE", "The server's PEM certificate",
       {.commands = kServer | kServe}},
      {"tls-key", &o.key, "FILE", "Its private key", {.commands = kServer | kServe}},
      {"tls-ca", &o.authority, "FILE", "Use TLS, and trust this certificate authority",
       {.commands = kTrain | kInspect}},
      {"token-file", &o.token_file, "FILE", "A secret that servers and clients share",
       {.otherwise = "the variable SPATE_TOKEN"}},
      {"insecure", &o.insecure, "", "Allow addresses other than loopback without TLS and a token"},
  };
}

OptionList machine(Options& o) {
  return {
      {"device", &o.device, "NAME",
       "cpu, cuda, cuda:N or sim; with --mode async, several, as in cuda:0,cuda:1"},
      {"device-table", &o.device_table, "SIZE",
       "Cache this much of the table on a GPU; 0 updates embeddings on the host",
       {.otherwise = "as much as fits", .commands = kTrain | kDemo, .least_bytes = kKiB}},
      {"precision", &o.precision, "TYPE",
       "Of matrix products in training; auto is bf16 on a CPU that has it, and TF32 on a GPU",
       {.role = kRun, .choices = {"auto", "fp32", "tf32", "bf16"}, .commands = kTrain | kDemo}},
      {"threads", &o.threads, "N", "Threads in all, for parsing, lookups and maths",
       {.otherwise = "every core", .range = {1, 4096},
        .commands = kComputing | kInspect | kServer | kExport}},
      {"trace", &o.trace, "FILE", "Write a timeline for Perfetto"},
  };
}

OptionList memory(Options& o) {
  return {
      {"allocator", &o.allocator, "NAME", "Where tensors get their memory",
       {.choices = {"pool", "system"}}},
      {"pool-first", &o.pools.first_mib, "MIB", "The first chunk of the device's pool",
       {.range = kMebibytes}},
      {"pool-refill", &o.pools.refill_mib, "MIB", "Each later chunk", {.range = kMebibytes}},
      {"pool-fraction", &o.pools.fraction, "SHARE",
       "Take this share of the free memory as each chunk instead", {.range = {0, 1, true}}},
      {"pool-limit", &o.pools.limit_mib, "MIB", "The cap on the device's pool; 0 for none",
       {.range = kMebibytes}},
      {"pool-fill", &o.pools.fill, "", "Fill new memory with 0xEF, for debugging"},
      {"scope-limit", &o.scopes.limit_mib, "MIB",
       "Wait for the device once unfinished steps hold this much; 0 for never",
       {.range = kMebibytes}},
      {"input-cache", &o.input_cache, "SIZE", "Cache this much parsed input for later passes",
       {.otherwise = "a quarter of the free memory, or 0 under another memory limit",
        .commands = kTrain}},
      {"prefetch", &o.buffer.depth, "N", "Batches to keep ready", {.range = {1, 1024}}},
      {"pin-only", &o.buffer.pin_only, "", "Prefetch into pinned memory, and copy within the step"},
  };
}
// clang-format on

}  // namespace

std::string_view format_as(Command command) {
  constexpr std::array kNames = {"train",  "eval",   "predict",  "inspect",   "synth", "demo",
                                 "server", "export", "rollback", "recommend", "serve"};
  return kNames.at(std::countr_zero<unsigned>(command));
}

std::vector<Option> declare(Options& options) {
  std::vector<Option> all;
  const auto add = [&](std::string_view name, unsigned commands, OptionList group,
                       bool per_rank = false) {
    for (Option& option : group) {
      option.group = name;
      option.per_rank = per_rank && option.role == kIncidental;
      if (option.commands == 0) option.commands = commands;
      all.push_back(std::move(option));
    }
  };
  add("Input and output", 0, basics(options));
  add("Evaluation", kEval, evaluation(options));
  add("Labels", kTrain | kEval | kInspect, labels(options.input));
  add("Recommending", kTrain, recommending(options));
  add("Files", kReading, files(options.input));
  add("Columns", kTrain | kInspect, columns(options.input));
  add("Model", kTrain | kDemo, model(options));
  add("Training", kTrain, training(options));
  add("Embedding table", kTrain, table(options));
  add("Checkpoints and continuing", kTrain, continuing(options));
  add("Live training", kTrain, live(options));
  add("Serving", kServe, serving(options));
  add("Rolling back", kRollback, rolling_back(options));
  add("Distributed training", kTrain, cluster(options));
  add("Workers of parameter servers", kTrain, with_servers(options));
  add("Parameter server", kServer, server(options));
  add("Security", kTrain | kInspect | kServer | kServe, security(options.security),
      /*per_rank=*/true);
  add("Machine", kComputing, machine(options), /*per_rank=*/true);
  add("Memory", kTrain | kScoring, memory(options), /*per_rank=*/true);
  return all;
}

}  // namespace spate
