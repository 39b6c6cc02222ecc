//! Where `paginate` starts to count pages or items, as far as the parameter's type tells.

use toolwright_plan::judge::whole_number;
use toolwright_plan::{ContextField, Field, FirstPage, Kind, Param, Type};

/// Gives the parameter the number of the first page, if that is known. Else says how a call finds it.
pub(super) fn start_pages(param: &mut Param) -> FirstPage {
    let (default, least) = (documented_default(&param.field.ty), least(&param.field.ty));
    match (default, least) {
        _ if !needs_start(param) => {}
        (Some(first), _) | (None, Some(first @ 1..)) => start_at(&mut param.field, first),
        (None, Some(_)) => return FirstPage::LeastIsZero,
        (None, None) if !param.field.optional => return FirstPage::Unknown,
        (None, None) => {}
    }
    FirstPage::Unnumbered
}

/// Gives the parameter the offset of the first item, which is 1 in SCIM for one. An offset of 0 is sent only if it must be.
pub(super) fn start_offset(param: &mut Param) -> FirstPage {
    let field = &param.field;
    let stated = documented_default(&field.ty).or(least(&field.ty).filter(|least| *least > 0));
    match stated {
        _ if !needs_start(param) => {}
        Some(first) => start_at(&mut param.field, first),
        None if !field.optional => return FirstPage::Unknown,
        None => {}
    }
    FirstPage::Unnumbered
}

/// Whether a call can come with no value for it.
fn needs_start(param: &Param) -> bool {
    param.field.default.is_none()
        && (param.field.optional || param.from == Some(ContextField::Nothing))
}

fn start_at(field: &mut Field, first: i64) {
    field.default = Some(if field.ty.kind == Kind::String {
        first.to_string().into()
    } else {
        first.into()
    });
}

fn documented_default(ty: &Type) -> Option<i64> {
    whole_number(ty.keywords.get("default")?)?.try_into().ok()
}

/// The least number allowed. A negative one is only the bound of an integer's width, and says nothing.
fn least(ty: &Type) -> Option<i64> {
    let above = ty
        .keywords
        .get("exclusiveMinimum")
        .and_then(whole_number)
        .map(|bound| bound.saturating_add(1));
    let minimum = ty
        .minimum
        .clone()
        .and_then(|minimum| whole_number(&minimum.into()));
    minimum
        .max(above)?
        .try_into()
        .ok()
        .filter(|least| *least >= 0)
}
