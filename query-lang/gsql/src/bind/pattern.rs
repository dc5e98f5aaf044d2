//! Binds the pattern of FROM to steps, each of which binds one more vertex.

use itertools::Itertools;
use oncilla_functions::{can_convert, can_hold_type_names};
use oncilla_plan::{Choice, Edges, Hop, Node, Reach, START_AT_ANCHOR_REWRITE, Select, Slot, Step};
use oncilla_storage::{AdjacencyKey, CompareOp, Direction, EdgeTypeId, Type, VertexTypeId};
use oncilla_syntax::ast;
use oncilla_syntax::ast::{Arrow, BinaryOp, EdgePattern, ExprKind, Name, NodePattern, Path};

use super::limits::MAX_PATTERN_STEPS;
use super::symbol_table::{Symbol, TypeSet, Variable};
use super::{BindResult, Binder, WithSpan};

/// The vertices and edges that the steps so far bind.
#[derive(Default)]
struct PatternState<'w> {
    /// Indexed by slot.
    vertices: Vec<(&'w NodePattern, TypeSet<VertexTypeId>)>,
    /// Indexed by hop.
    edges: Vec<(&'w EdgePattern, TypeSet<EdgeTypeId>)>,
    /// The inline conditions of the pattern, each with the vertex or edge that it applies to.
    inline_conditions: Vec<(&'w ast::InlineConditions, Symbol)>,
    steps: Vec<Step>,
}

impl PatternState<'_> {
    fn find_slot(&self, node: &NodePattern) -> Option<Slot> {
        let alias = node.alias.as_ref()?;
        self.vertices.iter().position(|(bound_node, _)| {
            bound_node.alias.as_ref().is_some_and(|bound_alias| bound_alias.text == alias.text)
        })
    }

    fn create_symbol(&self, slot: Slot) -> Symbol {
        let type_set = self.vertices[slot].1.clone();
        let ty = Type::Vertex(type_set.types.as_deref().and_then(|types| types.iter().exactly_one().ok().copied()));
        Symbol::Variable(Variable {
            slot,
            ty,
            is_in_clause: true,
            is_parameter: false,
            read_only_kind: Some("an alias"),
            vertex_types: type_set,
        })
    }
}

impl Binder<'_> {
    /// Declares the aliases, and returns a SELECT with the steps.
    pub(super) fn bind_pattern(&mut self, ast_select: &ast::Select) -> BindResult<Select> {
        if ast_select.from.iter().map(|path| 1 + path.hops.len()).sum::<usize>() > MAX_PATTERN_STEPS {
            fail!(ast_select.span, "A FROM clause may have at most {MAX_PATTERN_STEPS} vertices.");
        }
        let mut state = PatternState::default();
        ast_select.from.iter().try_for_each(|path| self.bind_path(path, ast_select, &mut state))?;
        let clause = self.symbols.clause_mut();
        (clause.slot_count, clause.alias_count) = (state.vertices.len(), state.vertices.len());
        let vertices = state
            .vertices
            .iter()
            .enumerate()
            .map(|(slot, (node, _))| (&node.alias, &node.types[..], state.create_symbol(slot)));
        for (alias, types, symbol) in vertices {
            alias.iter().try_for_each(|alias| self.symbols.declare_symbol(alias, symbol.clone()))?;
            if let [set] = types {
                self.symbols.clause_mut().implicit_aliases.push((set.text.clone(), symbol));
            }
        }
        for (hop, (edge, type_set)) in state.edges.iter().enumerate() {
            edge.alias
                .iter()
                .try_for_each(|alias| self.symbols.declare_symbol(alias, Symbol::EdgeAlias(hop, type_set.clone())))?;
        }
        let mut filters = Vec::new();
        for (conditions, symbol) in &state.inline_conditions {
            filters.extend(conditions.filter.as_ref().map(|filter| self.bind_condition(filter)).transpose()?);
            for (name, value) in &conditions.properties {
                let (guard, attribute) = self.with_guard(|binder| binder.bind_alias_attribute(symbol, name))?;
                filters.extend(guard.into_iter().chain([super::operator::bind_comparison(
                    CompareOp::Equal,
                    attribute,
                    self.bind_expr(value)?,
                    value.span,
                )?]));
            }
        }
        state.steps.last_mut().expect("a pattern has a vertex").filters = filters;
        let get_alias_name =
            |(node, _): &(&NodePattern, _)| node.alias.as_ref().map_or("a vertex".into(), |alias| alias.text.clone());
        Ok(Select {
            aliases: state.vertices.iter().map(get_alias_name).collect(),
            hops: state.edges.len(),
            steps: state.steps,
            ..Select::default()
        })
    }

    fn bind_path<'w>(&mut self, path: &'w Path, select: &ast::Select, state: &mut PatternState<'w>) -> BindResult<()> {
        let nodes = [&path.start].into_iter().chain(path.hops.iter().map(|(_, node)| node)).collect_vec();
        let can_reverse =
            select.sample.is_none() && !self.bind_context.disabled_rewrites.contains(&START_AT_ANCHOR_REWRITE);
        let find_anchor =
            || nodes.iter().position(|node| can_reverse && self.has_key_predicate(node, select.filter.as_ref()));
        let start_index =
            nodes.iter().position(|node| state.find_slot(node).is_some()).or_else(find_anchor).unwrap_or(0);
        let start_slot = self.add_step(nodes[start_index], Reach::Scan(None), TypeSet::unknown(), state)?;
        let forward_hops = (start_index..path.hops.len()).map(|hop| (&path.hops[hop].0, nodes[hop + 1])).collect_vec();
        let backward_hops = (0..start_index).rev().map(|hop| (&path.hops[hop].0, nodes[hop])).collect_vec();
        for (hops, is_reversed) in [(forward_hops, false), (backward_hops, true)] {
            hops.into_iter()
                .try_fold(start_slot, |from, (edge, node)| self.bind_hop(from, edge, node, is_reversed, state))?;
        }
        Ok(())
    }

    /// Whether `node` is a single vertex: the value of a variable, or one whose id `filter` fixes.
    fn has_key_predicate(&self, node: &NodePattern, filter: Option<&ast::Expr>) -> bool {
        let is_vertex = |name: &str| {
            self.symbols.find_variable(name).is_some_and(|variable| matches!(variable.ty, Type::Vertex(_)))
        };
        let is_constant_or_variable = |value: &ast::Expr| match &value.kind {
            ExprKind::Name(name) => self.symbols.find_variable(name).is_some(),
            kind => matches!(kind, ExprKind::Str(_) | ExprKind::Integer(_)),
        };
        let is_alias =
            |value: &ast::Expr| node.alias.as_ref().is_some_and(|alias| value.as_name() == Some(&alias.text));
        let is_id = |name: &Name| {
            node.types.iter().any(|ty| {
                self.bind_context.scope.find_vertex_type(&ty.text).is_some_and(|ty| ty.primary_id.name == name.text)
            })
        };
        let is_key = |key: &ast::Expr| {
            if let ExprKind::Member(base, name) = &key.kind { is_alias(base) && is_id(name) } else { is_alias(key) }
        };
        let mut conjuncts = Vec::from_iter(filter);
        while let Some(conjunct) = conjuncts.pop() {
            match &conjunct.kind {
                ExprKind::Binary(BinaryOp::And, left, right) => conjuncts.extend([&**left, right]),
                ExprKind::Binary(BinaryOp::Compare(CompareOp::Equal), a, b)
                    if is_key(a) && is_constant_or_variable(b) || is_key(b) && is_constant_or_variable(a) =>
                {
                    return true;
                }
                _ => {}
            }
        }
        matches!(&node.types[..], [type_name] if is_vertex(&type_name.text))
            || node.inline.properties.iter().any(|(name, value)| is_id(name) && is_constant_or_variable(value))
    }

    fn bind_hop<'w>(
        &mut self,
        from: Slot,
        edge: &'w EdgePattern,
        node: &'w NodePattern,
        is_reversed: bool,
        state: &mut PatternState<'w>,
    ) -> BindResult<Slot> {
        let alternatives = edge
            .alternatives
            .iter()
            .map(|alternative| self.bind_edge_alternative(alternative))
            .collect::<BindResult<Vec<_>>>()?;
        let (source_types, has_static_types) = (
            &state.vertices[from].1,
            !alternatives.iter().any(|alternative| matches!(alternative.edges, Edges::Names(_))),
        );
        let mut adjacency_keys = self.get_adjacency_keys(&alternatives, is_reversed);
        if edge.repeat.is_none()
            && adjacency_keys.iter().any(|adjacency_key| source_types.may_contain(&adjacency_key.source))
            && source_types.is_exhaustive
        {
            adjacency_keys.retain(|adjacency_key| source_types.may_contain(&adjacency_key.source));
        }
        let (mut target_types, mut edge_types) = (
            TypeSet::from_types(adjacency_keys.iter().map(|adjacency_key| adjacency_key.target)),
            TypeSet::from_types(adjacency_keys.iter().map(|adjacency_key| adjacency_key.edge_direction.edge_type)),
        );
        if !has_static_types {
            (target_types, edge_types) = (TypeSet::unknown(), TypeSet::unknown());
        }
        if edge.repeat.is_some_and(|repeat| repeat.min_hops == 0) {
            target_types = target_types.union(source_types.clone());
        }
        let hop_index = state.edges.len();
        state.inline_conditions.push((&edge.inline, Symbol::EdgeAlias(hop_index, edge_types.clone())));
        state.edges.push((edge, edge_types));
        let hop = Hop {
            from,
            edge: Some(hop_index),
            choices: alternatives,
            reversed: is_reversed,
            repeat: edge.repeat,
            sample: None,
        };
        self.add_step(node, Reach::Hop(hop), target_types, state)
    }

    /// The adjacency indexes that `alternatives` can traverse.
    fn get_adjacency_keys(&self, alternatives: &[Choice], is_reversed: bool) -> Vec<AdjacencyKey> {
        let scope = self.bind_context.scope;
        let get_edge_directions = |alternative: &Choice| match alternative.edges {
            Edges::Named(edge_direction) => vec![edge_direction],
            _ => scope.edge_names().map(|(_, edge_direction)| edge_direction).collect(),
        };
        let edge_directions = alternatives.iter().flat_map(|alternative| {
            get_edge_directions(alternative).into_iter().flat_map(|edge_direction| alternative.ways(edge_direction))
        });
        edge_directions
            .flat_map(|(edge_direction, _)| {
                scope.adjacency_keys(if is_reversed { edge_direction.reversed() } else { edge_direction })
            })
            .collect()
    }

    fn bind_edge_alternative(&mut self, ast_alternative: &ast::EdgeAlternative) -> BindResult<Choice> {
        let edges = match &ast_alternative.name {
            None => Edges::Any,
            Some(name)
                if self.symbols.find_variable(&name.text).is_some_and(|variable| can_hold_type_names(&variable.ty)) =>
            {
                Edges::Names(self.bind_expr(&name.into())?)
            }
            Some(name) if let Some(Symbol::Poisoned) = self.symbols.find_symbol(&name.text) => {
                return Err(self.symbols.undeclared_diagnostic(&name.text, name.span));
            }
            Some(name) => Edges::Named(self.bind_context.scope.get_edge(&name.text).with_span(name.span)?),
        };
        let (allows_forward, allows_backward, allows_undirected) = match ast_alternative.arrow {
            Arrow::Marked { allows_forward, allows_backward, allows_undirected } => {
                (allows_forward, allows_backward, allows_undirected)
            }
            Arrow::Bare if self.bind_context.has_strict_arrows && !matches!(edges, Edges::Names(_)) => {
                (false, false, true)
            }
            Arrow::Blank if self.bind_context.has_strict_arrows => (true, true, true),
            Arrow::Bare | Arrow::Blank => (true, false, true),
        };
        if let (Edges::Named(edge_direction), Some(name), false) =
            (&edges, &ast_alternative.name, allows_forward || allows_backward)
            && edge_direction.direction != Direction::Undirected
            && ast_alternative.arrow == Arrow::Bare
        {
            self.warnings.push(format!(
                "Warning: '{0}' is directed, so -({0})- matches nothing. Write {0}> or <{0}.",
                name.text
            ));
        }
        Ok(Choice { edges, forward: allows_forward, backward: allows_backward, undirected: allows_undirected })
    }

    /// Adds the step that reaches `node`, and returns its slot.
    fn add_step<'w>(
        &mut self,
        node: &'w NodePattern,
        access_path: Reach,
        reachable_types: TypeSet<VertexTypeId>,
        state: &mut PatternState<'w>,
    ) -> BindResult<Slot> {
        let (mut constraints, mut type_set) = (Vec::new(), TypeSet::from_types([]));
        for name in &node.types {
            let (constraint, constraint_types) = self.bind_vertex_constraint(name)?;
            constraints.push(constraint);
            type_set = type_set.union(constraint_types);
        }
        let type_set = if constraints.is_empty() || type_set.types.is_none() { reachable_types } else { type_set };
        let existing_slot = state.find_slot(node);
        let slot = existing_slot.unwrap_or(state.vertices.len());
        match state.vertices.get_mut(slot) {
            Some((_, existing_types)) if existing_types.types.is_none() => *existing_types = type_set,
            Some(_) => {}
            None => state.vertices.push((node, type_set)),
        }
        state.inline_conditions.push((&node.inline, state.create_symbol(slot)));
        if !(existing_slot.is_some() && constraints.is_empty() && matches!(access_path, Reach::Scan(_))) {
            state.steps.push(Step::new(slot, existing_slot.is_some(), constraints, access_path));
        }
        Ok(slot)
    }

    fn bind_vertex_constraint(&mut self, name: &Name) -> BindResult<(Node, TypeSet<VertexTypeId>)> {
        let ast_expr = name.into();
        match self.symbols.find_variable(&name.text).map(|variable| &variable.ty) {
            Some(ty) if can_hold_type_names(ty) => Ok((Node::Names(self.bind_expr(&ast_expr)?), TypeSet::unknown())),
            Some(ty) if can_convert(ty, &Type::VertexSet) => {
                Ok((Node::Vertices(self.bind_expr(&ast_expr)?), self.infer_vertex_types(&ast_expr)))
            }
            _ if let Some(ty) = self.bind_context.scope.find_vertex_type(&name.text) => {
                Ok((Node::Type(ty.id), TypeSet::from_types([ty.id])))
            }
            Some(ty) => fail!(name.span, "'{}' is {ty}, but vertices or a vertex type are expected.", name.text),
            None if matches!(self.symbols.find_symbol(&name.text), Some(Symbol::Poisoned)) => {
                Err(self.symbols.undeclared_diagnostic(&name.text, name.span))
            }
            None => {
                let candidate_names = self
                    .symbols
                    .iter_symbols()
                    .map(|(name, _)| name)
                    .chain(self.bind_context.scope.vertex_types().map(|ty| &*ty.name));
                let error = oncilla_storage::Error::invalid(format!(
                    "'{}' is neither a vertex type nor a vertex set.",
                    name.text
                ));
                Err(error.with_suggestion(&name.text, candidate_names)).with_span(name.span)
            }
        }
    }
}
