//! SQL tools at run time, on real databases.

mod behaviour;
mod faults;
mod sqlite;
mod subject;
mod types;
mod unchecked;
