spate_library(models
  SOURCES dcn.cpp deepfm.cpp deepfwfm.cpp din.cpp dlrm.cpp fm.cpp lr.cpp mlp.cpp mmoe.cpp
          model.cpp network.cpp sasrec.cpp towers.cpp two_tower.cpp
  PUBLIC Spate::data Spate::embedding Spate::objectives)
