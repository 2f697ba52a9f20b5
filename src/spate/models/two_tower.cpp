// Two towers (Covington et al., 2016). A user is the sum of their events, so they need no row of
// their own.

#include "spate/models/model.h"
#include "spate/nn/group_ops.h"

namespace spate {
namespace {

UserVectors two_tower(const EventFeatures& x, const Architecture& a) {
  const Var events = dropout(x.vectors, a.hidden.dropout);
  const Var all = group_sum(events, x.places, x.groups);
  return {for_each_member(all, x.places) - events, all};
}

}  // namespace

extern const Model kTwoTower = {.name = "two_tower", .uses_vectors = true, .user_tower = two_tower};

}  // namespace spate
