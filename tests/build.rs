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
    Ok(())
}
