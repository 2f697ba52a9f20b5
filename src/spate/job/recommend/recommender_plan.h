// The plan of a run that trains a recommender.

#pragma once

#include "spate/job/run/plan.h"

namespace spate {

// Reads the events, and fills in all of the plan but the card's inputs. `valid` and `base` may be
// null.
void plan_recommender(Plan& plan, Options options, const Plan::Start& start, Dataset& data,
                      Dataset* valid, const BaseModel* base, Observer& observer);

// Throws InputError if an option was given that only a recommender takes.
void refuse_recommender_options(const Settings& given);

}  // namespace spate
