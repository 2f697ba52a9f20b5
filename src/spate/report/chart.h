// Plots of lines and dots, as SVG. They stretch to any width while their text keeps its size.

#pragma once

#include <string>
#include <vector>

#include "spate/report/html.h"

namespace spate::report {

struct Point {
  double x = 0;
  double y = 0;
};

struct Series {
  // A guide is drawn as dashes, or as rings round other dots.
  enum class Ink { kFirst, kFaint, kSecond, kGuide };

  std::string name;
  Ink ink = Ink::kFirst;
  bool line = true;
  bool dots = false;  // which show their values under the pointer
  std::vector<Point> points;
};

struct Chart {
  struct Axis {
    std::string title;
    bool from_zero = false;
    bool counts = false;  // its ticks are whole numbers
  };

  Axis x;
  Axis y;
  std::string diagonal;  // if it has a name, both axes span the same values and y = x is drawn
  std::vector<Series> series;
};

// Points that are not finite are left out.
Html as_html(Chart chart);

}  // namespace spate::report
