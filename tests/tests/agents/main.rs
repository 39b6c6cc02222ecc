//! What models use: provider dialects, the chat client, the agents and the adapter for rig.

mod client;
mod command;
mod dialects;
mod flow_tools;
mod fot;
mod llama;
mod messages;
mod providers;
mod react;
mod requests;
mod results;
mod rig;
mod rig_model;
mod shop;
mod streams;
mod unfinished;
