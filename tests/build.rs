//! Generates the tools of each `fixtures/NAME/tools.yaml`, for `include_tools!("NAME")`.

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=fixtures");
    for entry in std::fs::read_dir("fixtures")? {
        let folder = entry?.path();
        if let (true, Some(name)) = (folder.join("tools.yaml").exists(), folder.file_name()) {
            toolwright_codegen::Builder::new()
                .tools(folder.join("tools.yaml"))
                .name(name.to_string_lossy())
                .build();
        }
    }
    toolwright_codegen::Builder::new()
        .tools("fixtures/own_types/admin.yaml")
        .name("own_types_admin")
        .shared_enum("crate::own_types::shop::OrderStatus")
        .build();
    toolwright_codegen::Builder::new()
        .tools("fixtures/flow_sets/more.yaml")
        .name("flow_sets_more")
        .build();
    Ok(())
}
