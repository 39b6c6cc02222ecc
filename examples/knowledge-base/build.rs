//! Checks the tools against the resources of the chosen embedding model.

fn main() {
    let resources = if cfg!(feature = "local-embeddings") {
        "resources.local.yaml"
    } else {
        "resources.yaml"
    };
    toolwright_codegen::Builder::new()
        .resources(resources)
        .build();
}
