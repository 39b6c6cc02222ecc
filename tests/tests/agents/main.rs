//! What models use: provider dialects, the chat client, the agents and the adapter for rig.

mod client;
mod dialects;
mod messages;
mod rig;
