fn main() {
    toolwright_codegen::build();
}
