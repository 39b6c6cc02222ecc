//! SQL tools at run time, on real databases.

mod behaviour;
mod bounds;
mod faults;
mod filters;
mod instants;
mod json_numbers;
mod nested;
mod places;
mod pooler;
mod pooler_types;
mod served;
mod sizes;
mod sqlite;
mod sqlite_files;
mod subject;
mod tls;
mod types;
mod unchecked;
mod urls;
mod workflow_numbers;
mod writes;
