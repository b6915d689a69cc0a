//! The real program, run in scratch folders. One binary with a module for each topic, so that it links once.

mod advice;
mod annotated;
mod appending;
mod chat;
mod common;
mod converting;
mod decode;
mod duplicates;
mod entities;
mod faults;
mod features;
mod inputs;
mod integrity;
mod known_files;
mod labels;
mod layers;
mod loading;
#[cfg(unix)]
mod manual;
mod masking;
mod megatron;
mod mindspore;
mod model_inputs;
#[cfg(unix)]
mod open_files;
mod packing;
mod pretraining;
mod published;
mod recipes;
mod reports;
mod rows;
mod selecting;
mod shuffling;
mod subwords;
mod systems;
mod tasks;
mod verify;
mod vocabularies;
mod warnings;
// Its command lines are longer than Windows allows.
#[cfg(unix)]
mod wide;
