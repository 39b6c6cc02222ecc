//! Reads which files a `build.rs` gives to `toolwright_codegen::Builder`. The script is parsed, and never run.

use std::path::Path;

use syn::visit_mut::VisitMut;
use syn::{Expr, ExprLit, ExprMethodCall, Lit};
use toolwright_check::editor::Project;

/// A project for each chain of calls whose paths are literals. `folder` is the package's root.
pub fn projects(script: &str, folder: &Path) -> Vec<Project> {
    let mut chains = Chains {
        folder,
        projects: Vec::new(),
    };
    if script.contains("toolwright_codegen")
        && let Ok(mut file) = syn::parse_file(script)
    {
        chains.visit_file_mut(&mut file);
    }
    chains.projects
}

struct Chains<'a> {
    folder: &'a Path,
    projects: Vec<Project>,
}

impl VisitMut for Chains<'_> {
    /// The last call of a chain is met first, and has all the others as its receiver.
    fn visit_expr_method_call_mut(&mut self, call: &mut ExprMethodCall) {
        let Some(mut project) = self.project_of(call) else {
            // Not the receiver, which would be a chain that lacks a setting.
            call.args
                .iter_mut()
                .for_each(|argument| self.visit_expr_mut(argument));
            return;
        };
        if project.tools.is_empty() {
            project.tools.push(self.folder.join("tools.yaml"));
        }
        self.projects.push(project);
    }
}

impl Chains<'_> {
    /// The settings so far of a chain that starts with `Builder::new()`.
    fn project_of(&self, call: &ExprMethodCall) -> Option<Project> {
        let mut project = match &*call.receiver {
            Expr::MethodCall(earlier) => self.project_of(earlier)?,
            start if is_new_builder(start) => Project::default(),
            _ => return None,
        };
        let argument = match call.args.first() {
            Some(Expr::Lit(ExprLit { lit, .. })) => Some(lit),
            _ => None,
        };
        match (call.method.to_string().as_str(), argument) {
            ("tools", Some(Lit::Str(path))) => project.tools.push(self.folder.join(path.value())),
            ("resources", Some(Lit::Str(path))) => {
                project.resources = Some(self.folder.join(path.value()))
            }
            ("strict", Some(Lit::Bool(flag))) => project.strict = flag.value,
            ("tools" | "resources", _) => return None,
            _ => {}
        }
        Some(project)
    }
}

fn is_new_builder(expr: &Expr) -> bool {
    let Expr::Call(call) = expr else { return false };
    let Expr::Path(function) = &*call.func else {
        return false;
    };
    let names: Vec<_> = function
        .path
        .segments
        .iter()
        .map(|segment| segment.ident.to_string())
        .collect();
    match &names[..] {
        [builder, _] => builder == "Builder",
        [package, builder, _] => package == "toolwright_codegen" && builder == "Builder",
        _ => false,
    }
}
