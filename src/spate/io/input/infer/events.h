// What inference adds for a recommender: which tower each column is a feature of.

#pragma once

#include "spate/io/input/infer/infer.h"

namespace spate::input {

// Throws InputError if the column, which is named as labels are, says that some rows were not
// taken.
void refuse_labelled_events(Sample sample, const std::string& column);

// Gives the columns of --user, --item and --time their parts, and each feature a tower. It is the
// item's if the sample shows that it goes with the item.
void settle_events(const Inference& inference, Schema& schema);

}  // namespace spate::input
