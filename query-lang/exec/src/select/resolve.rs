//! Turning the types and sets that a step names into lists and vertices, once for each run of the statement.

use std::sync::Arc;

use itertools::Itertools;
use oncilla_functions::{convert_value, extract_type_names, has_same_representation};
use oncilla_plan::{Edges, Hop, Lookup, Node, Reach, Step};
use oncilla_storage::{Result, Type, Value, VertexSet};

use super::matcher::Matcher;
use super::resolved::{Resolved, Way};

impl<'a> Matcher<'a> {
    pub(super) fn resolve(&self, step: &Step) -> Result<Resolved<'a>> {
        let scope = self.frame.get_scope();
        let (mut types, mut sets, mut any) = (Vec::new(), Vec::new(), step.nodes.is_empty());
        for node in &step.nodes {
            match node {
                Node::Type(id) => types.push(*id),
                Node::Vertices(expr) => match convert_value(self.value(expr)?, &expr.ty, &Type::VertexSet) {
                    Value::Vertices(set) => sets.push(set),
                    _ => unreachable!("a vertex set is held as one"),
                },
                Node::Names(expr) => {
                    let names = extract_type_names(&self.value(expr)?);
                    any |= names.is_empty() && self.allows_type_wildcard()?;
                    names.iter().try_for_each(|name| scope.get_vertex_type(name).map(|ty| types.push(ty.id)))?;
                }
            }
        }
        if any {
            types = scope.vertex_types().map(|ty| ty.id).collect();
        }
        let mut resolved = Resolved { types, sets, candidates: Arc::default(), ways: Vec::new() };
        match &step.reach {
            Reach::Scan(_) if step.joins => {}
            Reach::Scan(lookup) => resolved.candidates = self.candidates(&resolved, lookup.as_ref())?,
            Reach::Hop(hop) => {
                resolved.ways = self.ways(hop)?;
                if hop.repeat.is_none() {
                    let Resolved { types, sets, ways, .. } = &mut resolved;
                    ways.retain(|way| {
                        types.contains(&way.list.target)
                            || sets.iter().any(|set| !set.get_members_of_type(way.list.target).is_empty())
                    });
                }
            }
        }
        Ok(resolved)
    }

    /// Whether an empty set of type names stands for all types rather than for none.
    fn allows_type_wildcard(&self) -> Result<bool> {
        if !self.frame.select_may_write(self.select, self.outer) {
            return self.frame.execution.check_type_wildcard().map(|()| true);
        }
        self.frame.execution.add_warning(
            "Runtime Warning: an empty set of type names matches nothing in a statement that writes.".into(),
        );
        Ok(false)
    }

    fn candidates(&self, resolved: &Resolved<'_>, lookup: Option<&Lookup>) -> Result<Arc<VertexSet>> {
        let snapshot = &self.frame.snapshot;
        // A key that overflows is left to the filter, which fails only if a row reaches it.
        if let Some(Lookup { attribute, value }) = lookup
            && let Ok(lookup_key) = self.value(value)
        {
            let in_scope = self.frame.get_scope().vertex_types().filter(|ty| {
                resolved.types.contains(&ty.id)
                    || resolved.sets.iter().any(|set| !set.get_members_of_type(ty.id).is_empty())
            });
            let found: Option<Vec<_>> = match attribute {
                None => Some(vec![Some(lookup_key.to())]),
                Some(name) => in_scope
                    .map(|ty| {
                        let is_id = ty.primary_id.name == *name
                            && (ty.key == [name.as_str()] || ty.find_attribute(name).is_none());
                        (is_id && has_same_representation(&ty.primary_id.ty, &value.ty))
                            .then(|| snapshot.get_table(ty.id).find(&lookup_key))
                    })
                    .collect(),
            };
            if let Some(found) = found {
                return Ok(Arc::new(found.into_iter().flatten().filter(|&vertex| resolved.allows(vertex)).collect()));
            }
        }
        Ok(match (&resolved.types[..], &resolved.sets[..]) {
            ([], [set]) => Arc::clone(set),
            ([ty], []) => Arc::new(VertexSet::from_sorted(snapshot.get_table(*ty).vertices())),
            (types, sets) => {
                let of_types = types.iter().sorted().dedup().flat_map(|&ty| snapshot.get_table(ty).vertices());
                Arc::new(of_types.chain(sets.iter().flat_map(|set| set.members().iter().copied())).collect())
            }
        })
    }

    fn ways(&self, hop: &Hop) -> Result<Vec<Way<'a>>> {
        let (frame, scope, mut followed) = (self.frame, self.frame.get_scope(), Vec::new());
        for choice in &hop.choices {
            let mut named = match &choice.edges {
                Edges::Any => Vec::new(),
                Edges::Named(way) => vec![*way],
                Edges::Names(names) => extract_type_names(&self.value(names)?)
                    .iter()
                    .map(|name| scope.get_edge(name))
                    .collect::<Result<_>>()?,
            };
            if named.is_empty() && (matches!(choice.edges, Edges::Any) || self.allows_type_wildcard()?) {
                named = scope.edge_names().map(|(_, way)| way).collect();
            }
            followed.extend(named.into_iter().flat_map(|way| choice.ways(way)));
        }
        // An edge that two alternatives match is still one edge.
        followed.sort();
        followed.dedup_by_key(|&mut (way, _)| way);
        let lists = followed.into_iter().flat_map(|(way, against)| {
            scope
                .adjacency_keys(if hop.reversed { way.reversed() } else { way })
                .map(move |list| (list, against != hop.reversed))
        });
        Ok(lists
            .map(|(list, mirrored)| Way { list, adjacency: frame.snapshot.get_adjacency(list), mirrored })
            .collect())
    }
}
