//! `--temporal`: where durable workflows run.

use toolwright::Registry;
#[cfg(feature = "temporal")]
use toolwright_temporal::Temporal;

use crate::failure::{Failure, Outcome};

/// Flattened into each command that may start or follow a durable run.
#[derive(clap::Args)]
pub struct TemporalOptions {
    /// The Temporal service for durable workflows, as HOST:PORT [default: $TEMPORAL_ADDRESS]
    #[arg(long, value_name = "ADDRESS")]
    temporal: Option<String>,

    /// Its task queue; applications that share a namespace need one each [default: $TEMPORAL_TASK_QUEUE, toolwright]
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    task_queue: Option<String>,
}

#[cfg(feature = "temporal")]
impl TemporalOptions {
    /// Registers the Temporal that is named, if one is.
    pub fn install(&self, registry: &Registry) -> Outcome {
        match self.find(registry) {
            Ok(Some(temporal)) => registry.register(temporal),
            Ok(None) => {}
            Err(failure) if self.temporal.is_some() => return Err(failure.into()),
            // Temporal's own settings may be meant for another program, and must not stop one that does not need them.
            Err(failure) => tracing::warn!("no durable workflow can start: {failure}"),
        }
        Ok(())
    }

    /// Registers the Temporal that is named, and gives it.
    pub fn require(&self, registry: &Registry) -> Outcome<Temporal> {
        let Some(temporal) = self.find(registry)? else {
            return Err(Failure::usage(
                "there is no Temporal address: pass `--temporal HOST:PORT`, or set TEMPORAL_ADDRESS",
            ));
        };
        registry.register(temporal.clone());
        Ok(temporal)
    }

    /// That of the option, or else the application's own, or else that of the variables.
    fn find(&self, registry: &Registry) -> toolwright::Result<Option<Temporal>> {
        let temporal = match (&self.temporal, Temporal::of_registry(registry)) {
            (Some(address), _) => Some(Temporal::at(address)?),
            (None, Some(own)) => Some(own),
            (None, None) => Temporal::from_env()?,
        };
        Ok(match &self.task_queue {
            Some(queue) => temporal.map(|temporal| temporal.task_queue(queue)),
            None => temporal,
        })
    }
}

#[cfg(not(feature = "temporal"))]
impl TemporalOptions {
    /// Fails if an option is given, which this build cannot follow.
    pub fn install(&self, _: &Registry) -> Outcome {
        if self.temporal.is_some() || self.task_queue.is_some() {
            return Err(lacks_feature());
        }
        Ok(())
    }
}

#[cfg(not(feature = "temporal"))]
pub fn lacks_feature() -> Failure {
    Failure::fault(
        "durable workflows need the feature `temporal`, which this command was built without",
    )
}
