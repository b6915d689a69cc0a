//! Pretrained vectors.
