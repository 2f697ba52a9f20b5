#include "cli/arguments.h"

#include <CLI/CLI.hpp>

#include <algorithm>
#include <array>
#include <map>

#include "spate/base/error.h"
#include "spate/base/text.h"
#include "spate/io/output/row_writer.h"

namespace spate::cli {
namespace {

struct Subcommand {
  Command command;
  const char* usage;
  const char* help;
  const char* example;
};

constexpr std::array<Subcommand, 11> kSubcommands = {{
    {kTrain, "DATA... --out MODEL", "Train a model on raw rows",
     "clicks.csv --label clicked --out model"},
    {kEval, "MODEL DATA...", "Measure a model on labelled rows", "model tomorrow.csv"},
    {kPredict, "MODEL DATA...", "Write a score for each row, in order",
     "model tomorrow.csv --keep user,item --out scores.csv"},
    {kRecommend, "MODEL EVENTS...", "Write a list of items for each user, from their events",
     "model events.csv --top 10 --out lists.csv"},
    {kServe, "MODEL", "Answer requests over HTTP, with the folder's latest model",
     "model --listen 127.0.0.1:8000"},
    {kExport, "MODEL --onnx FILE | MODEL [EVENTS...] --vectors COL --out FILE",
     "Write a model as an ONNX graph, or a recommender's embeddings", "model --onnx model.onnx"},
    {kRollback, "MODEL", "Put back the model that the last run replaced", "model"},
    {kInspect, "DATA...|MODEL|HOST:PORT",
     "Show how data would be read, or what a model or a server holds",
     "clicks.csv --label clicked"},
    {kSynth, "--rows N --out FILE", "Generate a click log whose best AUC is known",
     "--rows 100000 --out clicks.csv"},
    {kServer, "--dir DIR", "Run a parameter server for a training job",
     "--listen 127.0.0.1:7070 --dir shard"},
    {kDemo, "", "Train a click model and a recommender on generated logs", "--rows 200000"},
}};

// What most runs need. Help lists these first, in this order, and then the rest by group.
constexpr auto kCommonOptions = std::to_array<std::string_view>(
    {"out",         "label",  "user",   "item",     "time",      "valid",  "ignore",
     "categorical", "join",   "model",  "epochs",   "init-from", "follow", "keep",
     "top",         "repeat", "report", "baseline", "by",        "onnx",   "vectors",
     "rows",        "listen", "grpc",   "dir",      "device",    "threads"});
constexpr const char* kCommonGroup = "Common options";

// What was typed. CLI11 only gathers the words; the options check them.
struct Typed {
  std::string model;
  std::string config;
  bool json = false;
  std::map<std::string, Settings::Items> words;
};

void add_option(CLI::App& app, const Option& option, std::string_view group, Typed& typed) {
  const std::string name(option.name);
  std::string help = option.describe();
  if (const std::string usual = option.describe_default(); !usual.empty())
    help += fmt::format(" (default: {})", usual);
  const auto keep = [&typed, name](const Settings::Items& words) { typed.words[name] = words; };
  CLI::Option* added = nullptr;
  if (option.is_flag()) {
    added = app.add_flag_function(
        "--" + name, [=](int64_t count) { keep({count > 0 ? "true" : "false"}); }, help);
  } else {
    const bool positional = name == "data";
    added = app.add_option(
        positional ? "DATA" : "--" + name,
        [=](const CLI::results_t& words) {
          keep(words);
          return true;
        },
        help);
    added->option_text(positional ? "..." : std::string(option.value));
    option.is_list() ? added->take_all() : added->take_last();
    if (option.split == Option::Split::kWords) added->expected(1, -1)->allow_extra_args();
  }
  added->group(std::string(group));
}

CLI::App* add_subcommand(CLI::App& parent, const Subcommand& subcommand, Typed& typed) {
  const std::string name(format_as(subcommand.command));
  CLI::App* app = parent.add_subcommand(name, subcommand.help);
  app->usage(fmt::format("spate {} {}{}[OPTIONS]", name, subcommand.usage,
                         *subcommand.usage != 0 ? " " : ""));
  app->footer(fmt::format("For example: spate {} {}", name, subcommand.example));
  if ((subcommand.command & (kEval | kPredict | kRecommend | kExport | kRollback | kServe)) != 0) {
    app->add_option("MODEL", typed.model, "The model's folder")->option_text(" ");
  }
  app->set_help_flag();  // it comes back below, after what matters more

  Options defaults;
  std::vector<Option> options = declare(defaults);
  std::erase_if(options,
                [&](const Option& one) { return (one.commands & subcommand.command) == 0; });
  for (const std::string_view common : kCommonOptions) {
    const auto found = std::ranges::find(options, common, &Option::name);
    if (found == options.end()) continue;
    add_option(*app, *found, kCommonGroup, typed);
    options.erase(found);
  }
  app->add_option("--config", typed.config, "Read options from a TOML file; flags win")
      ->option_text("FILE")
      ->group(kCommonGroup);
  if ((subcommand.command & (kServer | kServe)) == 0) {
    app->add_flag("--json", typed.json, "Print the result as one JSON object, and nothing else")
        ->group(kCommonGroup);
  }
  app->set_help_flag("-h,--help", "Print this help")->group(kCommonGroup);
  for (const Option& option : options) add_option(*app, option, option.group, typed);
  return app;
}

// CLI11 would refuse a word that it does not know without saying which was meant.
void refuse_unknown(const CLI::App& app, const std::string& word) {
  std::vector<std::string> known;
  for (const CLI::App* subcommand : app.get_subcommands({}))
    known.push_back(subcommand->get_name());
  const bool is_root = !known.empty();
  for (const CLI::Option* option : app.get_options()) known.push_back(option->get_name());
  const std::string typed = word.substr(0, word.find('='));
  if (is_root) {
    throw InputError("{} is not a command.{} See spate --help.", quote(typed),
                     suggest(typed, known));
  }
  if (app.get_name() == "server" && (!word.starts_with('-') || typed == "--grpc")) {
    throw InputError(
        "spate server holds a part of a table for a training job, and does not take {}. To answer "
        "requests with a model, use spate serve MODEL.",
        quote(typed));
  }
  constexpr std::array kOfServer = {"--dir", "--max-memory", "--checkpoint-seconds"};
  if (app.get_name() == "serve" && std::ranges::contains(kOfServer, typed)) {
    throw InputError(
        "spate serve answers requests with a model, and does not take {}. For a training job's "
        "parameter server, use spate server --dir DIR.",
        quote(typed));
  }
  throw InputError("spate {0} does not take {1}.{2} See spate {0} --help.", app.get_name(),
                   quote(typed), suggest(typed, known));
}

Request request_of(Command command, const Typed& typed) {
  Request request = {command, typed.model, Settings(command), typed.json};
  for (const auto& [name, words] : typed.words) request.settings.set_typed(name, words);
  if (!typed.config.empty()) request.settings.fill_from(Settings::from_toml(command, typed.config));

  if ((command & (kEval | kPredict | kRecommend)) != 0 && typed.model.empty()) {
    throw InputError("{0} needs a model and data: spate {0} MODEL DATA...", command);
  }
  if (command == kExport && typed.model.empty()) {
    throw InputError("export needs a model: spate export MODEL --onnx FILE");
  }
  if ((command & (kRollback | kServe)) != 0 && typed.model.empty()) {
    throw InputError("{0} needs a model: spate {0} MODEL", command);
  }
  if (typed.words.contains("valid") && !request.settings.has("data")) {
    throw InputError(
        "no data was given to train on, since --valid takes every file after it. Name the "
        "training data before --valid.");
  }
  if (typed.words.contains("history") && !request.settings.has("data")) {
    throw InputError(
        "no events were given to measure on, since --history takes every file after it. Name them "
        "before --history.");
  }
  const std::string out = request.settings.options().out;
  if ((command & (kPredict | kRecommend | kSynth)) != 0 && typed.json && is_standard_output(out)) {
    throw InputError("--json takes standard output for itself. Give --out a file for the rows.");
  }
  return request;
}

}  // namespace

std::optional<Request> parse_arguments(std::span<char*> arguments) {
  CLI::App app("Spate trains click models, rankers and recommenders on raw logs.", "spate");
  app.set_version_flag("--version", "spate " SPATE_VERSION);
  app.allow_extras()->require_subcommand(0, 1);
  app.get_formatter()->column_width(30);
  Typed typed;
  std::map<const CLI::App*, Command> commands;
  for (const Subcommand& subcommand : kSubcommands) {
    commands[add_subcommand(app, subcommand, typed)] = subcommand.command;
  }
  app.footer("To see it work: spate demo. For a command's options: spate COMMAND --help.");

  try {
    app.parse(static_cast<int>(arguments.size()), arguments.data());
  } catch (const CLI::Success& shown) {
    app.exit(shown);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw InputError("{}. See spate --help.", error.what());
  }

  for (const std::string& word : app.remaining()) refuse_unknown(app, word);
  if (app.get_subcommands().empty()) {
    fmt::println(stderr, "{}", app.help());
    throw InputError("no command was given.");
  }
  const CLI::App* chosen = app.get_subcommands().front();
  for (const std::string& word : chosen->remaining()) {
    if (word != "--") refuse_unknown(*chosen, word);
  }
  return request_of(commands.at(chosen), typed);
}

}  // namespace spate::cli
