// The two reports: of a training run, and of an evaluation. Values in, a whole page out.

#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "spate/assess/findings.h"
#include "spate/report/journal.h"

namespace spate::report {

// Names may hold anything. All else is printable.
struct ModelFacts {
  struct Size {
    std::string name;
    size_t bytes = 0;
    int64_t rows = 0;
  };

  std::string name;
  std::string summary;
  bool recommends = false;
  std::vector<Size> tables;
  std::vector<std::pair<std::string, std::string>> options;
};

struct RunFacts {
  ModelFacts model;
  Journal journal;
  Quality quality;  // of the pass that was kept; of no rows if there is no honest figure
  std::string measured_on;
  std::vector<std::string> columns;
  Coverage coverage;
  std::optional<SampleFindings> findings;
  double input_wait_share = 0;
  std::vector<ModelFacts::Size> memory;
};

// `notes` are what the user was told meanwhile.
std::string training_page(const RunFacts& run, const std::vector<std::string>& notes);
std::string eval_page(const ModelFacts& model, const std::vector<std::string>& data,
                      const EvalResult& result);

}  // namespace spate::report
