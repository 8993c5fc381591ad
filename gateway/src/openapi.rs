//! The OpenAPI document. Routes describe what is their own; what they all share is added here.

use axum::http::Method;
use checkgate_sync::{
    Namespace,
    api::{batch, events},
};
use utoipa::{
    OpenApi as _, PartialSchema,
    openapi::{
        Content, ObjectBuilder, OpenApi, Ref, RefOr, Required, Response, Type,
        path::{Operation, ParameterBuilder, ParameterIn},
        security::{Http, HttpAuthScheme, SecurityScheme},
    },
};

use crate::{
    problem::{self, ProblemBody},
    routes,
    streams::ChangedEvent,
};

#[derive(utoipa::OpenApi)]
#[openapi(
    info(
        title = "Checkgate",
        description = "Stores the state of LangGraph agents, and of any program that speaks HTTP. \
            A gateway that has no secret needs no token.",
    ),
    security(("token" = []), ()),
    // Event payloads and the parts of a batch response, which no route's body names.
    components(schemas(
        ProblemBody,
        ChangedEvent,
        events::CheckpointEvent,
        events::WritesEvent,
        events::InterruptEvent,
        events::WarningEvent,
        events::PrunedEvent,
        events::ResetEvent,
        batch::Outcome,
        batch::Answer,
        batch::Failure,
    )),
)]
struct Base;

const SHARED_PROBLEMS: [(&str, &str); 6] = [
    ("400", "The request is malformed."),
    ("401", "No valid token was given."),
    ("403", "The token, `Host` or `Origin` does not allow this."),
    ("413", "A limit of size, count or nesting was passed."),
    ("503", "A store is away or the gateway is full. Repeat the request after `Retry-After`."),
    ("default", "Any other problem."),
];

pub fn operations(document: &mut OpenApi) -> impl Iterator<Item = (&str, Method, &mut Operation)> {
    document.paths.paths.iter_mut().flat_map(|(route, item)| {
        let methods = [
            (Method::GET, &mut item.get),
            (Method::POST, &mut item.post),
            (Method::PUT, &mut item.put),
            (Method::DELETE, &mut item.delete),
        ];
        methods.into_iter().filter_map(|(method, operation)| Some((route.as_str(), method, operation.as_mut()?)))
    })
}

pub fn document() -> OpenApi {
    let mut document = Base::openapi().merge_from(routes::api().into_openapi());
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("token", bearer);
    for (route, _, operation) in operations(&mut document) {
        add_path_parameters(route, operation);
        add_problems(operation);
    }
    document
}

/// As it is committed in `openapi/`.
pub fn text() -> String {
    document().to_pretty_json().expect("the document is JSON") + "\n"
}

fn add_path_parameters(route: &str, operation: &mut Operation) {
    let thread = ObjectBuilder::new().schema_type(Type::String).min_length(Some(1));
    let shared = [
        ("namespace", "A tenant or application. It exists once used.", Namespace::schema()),
        ("thread", "Any text of up to 1,024 bytes, percent-encoded.", thread.into()),
    ];
    let shared = shared.into_iter().filter(|(name, ..)| route.contains(&format!("{{{name}}}")));
    let shared = shared.map(|(name, description, schema)| {
        let parameter = ParameterBuilder::new().name(name).parameter_in(ParameterIn::Path).required(Required::True);
        RefOr::T(parameter.description(Some(description)).schema(Some(schema)).build())
    });
    let parameters: Vec<_> = shared.chain(operation.parameters.take().unwrap_or_default()).collect();
    operation.parameters = (!parameters.is_empty()).then_some(parameters);
}

fn add_problems(operation: &mut Operation) {
    let responses = &mut operation.responses.responses;
    // Only a route that needs no token names its own security, and such a route takes no input either.
    let shared = SHARED_PROBLEMS.iter().filter(|(status, _)| operation.security.is_none() || *status == "default");
    for &(status, description) in shared {
        responses.entry(status.to_owned()).or_insert_with(|| Response::new(description).into());
    }
    for (_, response) in responses.iter_mut().filter(|(status, _)| !status.starts_with('2')) {
        if let RefOr::T(response) = response {
            let content = Content::new(Some(Ref::from_schema_name("Problem")));
            response.content = [(problem::MEDIA_TYPE.to_owned(), RefOr::T(content))].into();
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_committed_document_is_current() {
        let committed = include_str!("../../openapi/checkgate.json");
        assert!(super::text() == committed, "run `cargo run --release -- openapi > openapi/checkgate.json`");
    }
}
