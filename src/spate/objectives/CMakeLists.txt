spate_library(objectives
  SOURCES auc.cpp logistic.cpp metrics.cpp ndcg.cpp objective.cpp squared_error.cpp
  PUBLIC Spate::nn)
