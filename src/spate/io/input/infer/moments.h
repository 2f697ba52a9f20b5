// The centre and spread of a sample, unmoved by a few wild values.

#pragma once

#include <vector>

namespace spate {

struct Moments {
  double mean = 0;
  double deviation = 0;
};

// The range of the values that are not outliers. Those are the farthest 3 values (or 1 in 4,000) if
// they lie 10 times as far from the median as any other, or up to 1% of the values at 1,000 times.
struct Inliers {
  double low = 0;
  double median = 0;
  double high = 0;
};

// Outliers are few, and a wide gap parts them from the rest. A heavy tail has no such gap, and the
// zeros of a mostly-zero column are not what its other values are judged by. Values that are not
// finite are left out.
Inliers find_inliers(std::vector<double> values);

// The plain mean and deviation, once outliers are clamped to the range of the inliers.
Moments robust_moments(std::vector<double> values);

}  // namespace spate
