//! Binds `SELECT ... INTO`. ACCUM fills a hidden accumulator with (keys, aggregates), and the columns read its items.

use foldhash::HashMap;
use itertools::Itertools;
use oncilla_functions::{FunctionImpl, create_pair_type, find_overloads};
use oncilla_plan::{AssignmentTarget, Expr, Op, Output, Select, Slot, Statement, Table};
use oncilla_storage::{AccumulatorType, Type, Value};
use oncilla_syntax::ast::{self, Call, ExprKind, Name};

use super::limits::check_type_limits;
use super::symbol_table::{Stage, Symbol, TypeSet, Variable};
use super::{BindResult, Binder};
use crate::bind::coerce::Coerce;

const AGGREGATES: [&str; 8] = ["count", "sum", "avg", "min", "max", "stdev", "stdevp", "percentilecont"];

/// The group keys and aggregates that the columns of a table have required so far.
pub(super) struct Aggregation {
    item_slot: Slot,
    /// Each key with its source text, which identifies duplicates.
    keys: Vec<(String, Expr)>,
    /// The type of each state, and its input.
    aggregates: Vec<(Type, Expr)>,
    columns: HashMap<String, Expr>,
    /// Whether the grouping is final, so that a new key would split the groups.
    has_fixed_keys: bool,
}

impl Aggregation {
    fn read_component(&self, component: usize, position: usize, ty: Type) -> Expr {
        let component = Expr::new(Op::Field(component), [Expr::variable(self.item_slot, Type::Void)], Type::Void);
        Expr::new(Op::Field(position), [component], ty)
    }
}

fn as_aggregate(ast_expr: &ast::Expr) -> Option<&Call> {
    if let ExprKind::Call(call) = &ast_expr.kind { is_aggregate(&call.name).then_some(call) } else { None }
}

pub(crate) fn is_aggregate(name: &Name) -> bool {
    AGGREGATES.iter().any(|aggregate| name.eq_ignore_case(aggregate))
}

impl Binder<'_> {
    /// Extends ACCUM to fill `table_slot`, and sets the output of `select`. Returns the type of the table.
    pub(super) fn bind_table(
        &mut self,
        ast_select: &ast::Select,
        table_slot: Slot,
        select: &mut Select,
    ) -> BindResult<Type> {
        if ast_select.items.is_empty() {
            fail!(ast_select.span, "SELECT ... INTO requires a list of columns.");
        }
        self.symbols.clause_mut().stage = Stage::ReadOnly;
        let item_slot = self.symbols.allocate_variable(Type::Void).slot;
        self.aggregation = Some(Aggregation {
            item_slot,
            keys: Vec::new(),
            aggregates: Vec::new(),
            columns: HashMap::default(),
            has_fixed_keys: false,
        });
        let (mut columns, mut impure_values) = (Vec::new(), Vec::new());
        for ast::Item { expr, alias } in &ast_select.items {
            let name = match (alias, &expr.kind) {
                (Some(name), _) | (None, ExprKind::Member(_, name)) => name.text.clone(),
                _ => self.derive_output_name(expr),
            };
            let mut value = self.bind_expr(expr)?;
            // HAVING, DISTINCT and ORDER BY must see the value that is printed.
            if !value.is_pure() {
                let stored_value = self.aggregation_mut().read_component(2, impure_values.len(), value.ty.clone());
                impure_values.push((String::new(), std::mem::replace(&mut value, stored_value)));
            }
            columns.push((name, value));
        }
        if let Some((index, (name, _))) = columns.iter().enumerate().duplicates_by(|(_, (name, _))| name).next() {
            fail!(ast_select.items[index].expr.span, "The table already has a column '{name}'. Name this one with AS.");
        }
        self.aggregation_mut().columns = columns.iter().cloned().collect();
        self.bind_exprs(&ast_select.group_by)?;
        let is_grouped = !ast_select.group_by.is_empty() || !self.aggregation_mut().aggregates.is_empty();
        self.aggregation_mut().has_fixed_keys = is_grouped;
        let output = self.bind_output(ast_select, item_slot)?;
        let Aggregation { keys, aggregates, .. } = self.aggregation.take().expect("the aggregation was set above");
        let (states, inputs): (Vec<_>, Vec<_>) =
            aggregates.into_iter().map(|(state, input)| (("", state), (String::new(), input))).unzip();
        let (keys, inputs, states) = (Expr::from_fields(keys), Expr::from_fields(inputs), Type::new_tuple(states));
        let input_type = create_pair_type(keys.ty.clone(), inputs.ty.clone());
        let (ty, initial_value) = match is_grouped || !states.fields().is_empty() {
            // Without keys there is one group, even if nothing matches.
            true => {
                let single_group = keys.args.is_empty().then(|| (Value::new_tuple([]), states.get_default_value()));
                (
                    AccumulatorType::GroupBy { keys: keys.ty.clone(), values: states }.into(),
                    Value::new_map(single_group),
                )
            }
            false => (input_type.clone().into_list(), Value::new_list([])),
        };
        let (op, input) =
            Expr::new(Op::Tuple, [keys, inputs], input_type).coerce_for_accumulation(&ty, ast_select.span)?;
        self.prelude.push(Statement::Declare(table_slot, Expr::constant(initial_value, ty.clone())));
        select.accum.push(Statement::Accumulate(AssignmentTarget::Outer(table_slot), op, input));
        let row = Expr::from_fields(columns);
        let table_type = row.ty.clone().into_list();
        check_type_limits(&table_type, ast_select.span)?;
        let extended_item = (!impure_values.is_empty()).then(|| {
            let components = (0..2)
                .map(|component| Expr::new(Op::Field(component), [Expr::variable(item_slot, Type::Void)], Type::Void));
            Expr::from_fields(components.chain([Expr::from_fields(impure_values)]).map(|field| (String::new(), field)))
        });
        let table = Table {
            items: Expr::new(Op::OuterVariable(table_slot), [], ty),
            extended_item,
            row,
            distinct: ast_select.is_distinct,
        };
        select.output = Some(Output { table: Some(table), ..output });
        Ok(table_type)
    }

    pub(super) fn declare_table_variable(&mut self, name: &Name, ty: Type) -> BindResult<Slot> {
        match self.symbols.find_variable(&name.text) {
            Some(table) if table.ty == ty && table.read_only_kind.is_none() => Ok(table.slot),
            Some(_) => fail!(name.span, "'{}' is already declared, with another type.", name.text),
            None => Ok(self.declare_query_variable(&name.text, ty, TypeSet::unknown())),
        }
    }

    fn aggregation_mut(&mut self) -> &mut Aggregation {
        self.aggregation.as_mut().expect("a table is being bound")
    }

    /// While a table is being bound, binds `ast_expr` if it is a column, an aggregate or a group key.
    pub(super) fn bind_table_expr(&mut self, ast_expr: &ast::Expr) -> BindResult<Option<Expr>> {
        let Some(key_count) = self.aggregation.as_ref().map(|aggregation| aggregation.keys.len()) else {
            return Ok(None);
        };
        self.add_cost(ast_expr.iter_descendants().count() + key_count / 64, ast_expr.span)?;
        let aggregation = self.aggregation.as_ref().expect("a table is being bound");
        let find_column = |subexpression: &ast::Expr| aggregation.columns.get(subexpression.as_name()?);
        let is_alias = |subexpression: &ast::Expr| {
            let symbol = subexpression.as_name().and_then(|name| self.symbols.find_element(name));
            matches!(symbol, Some(Symbol::EdgeAlias(..) | Symbol::Variable(Variable { is_in_clause: true, .. })))
        };
        if let Some(value) = find_column(ast_expr).cloned() {
            return self.add_cost(value.iter_descendants().count(), ast_expr.span).map(|()| Some(value));
        }
        let is_row_expr = ast_expr.iter_descendants().any(is_alias)
            && ast_expr.iter_descendants().all(|subexpression| {
                as_aggregate(subexpression).is_none()
                    && (is_alias(subexpression) || find_column(subexpression).is_none())
            });
        if !is_row_expr && as_aggregate(ast_expr).is_none() {
            return Ok(None);
        }
        let mut aggregation = self.aggregation.take().expect("a table is being bound");
        let result_expr = match as_aggregate(ast_expr) {
            Some(call) => self.bind_aggregate(call, &mut aggregation),
            None => self.bind_group_key(ast_expr, &mut aggregation),
        };
        self.aggregation = Some(aggregation);
        result_expr.map(Some)
    }

    fn bind_group_key(&mut self, ast_expr: &ast::Expr, aggregation: &mut Aggregation) -> BindResult<Expr> {
        let text = self.derive_output_name(ast_expr);
        if let Some(position) = aggregation.keys.iter().position(|(key_text, _)| *key_text == text) {
            return Ok(aggregation.read_component(0, position, aggregation.keys[position].1.ty.clone()));
        }
        // Once the grouping is final, an expression may depend only on the group keys.
        let (_, value) = self.with_guard(|binder| binder.bind_expr(ast_expr))?;
        let is_group_key =
            |slot| aggregation.keys.iter().any(|(_, key)| matches!(key.op, Op::Variable(alias) if alias == slot));
        if aggregation.has_fixed_keys && !(value.iter_slots().all(is_group_key) && value.iter_hops().next().is_none()) {
            fail!(
                ast_expr.span,
                "This expression is neither a column nor listed in GROUP BY, so its value is ambiguous within a group."
            );
        }
        let ty = value.ty.clone();
        aggregation.keys.push((text, value));
        Ok(aggregation.read_component(0, aggregation.keys.len() - 1, ty))
    }

    fn bind_aggregate(&mut self, call: &Call, aggregation: &mut Aggregation) -> BindResult<Expr> {
        use AccumulatorType::{Avg, Max, Min, Sum};
        let (guard, mut arguments) = self.with_guard(|binder| binder.bind_exprs(&call.arguments))?;
        let argument_count = if call.name.eq_ignore_case("percentilecont") { 2 } else { 1 };
        if arguments.len() != argument_count && !(call.name.eq_ignore_case("count") && arguments.is_empty()) {
            fail!(call.name.span, "{} takes {argument_count} argument(s), not {}.", call.name.text, arguments.len());
        }
        let input = if arguments.is_empty() { Expr::from_int(1) } else { arguments.remove(0) };
        let (name, ty) = (call.name.text.to_lowercase(), input.ty.clone());
        if !matches!(name.as_str(), "min" | "max" | "count") && !ty.is_numeric() {
            fail!(call.name.span, "{name} needs numbers, not {ty}.");
        }
        let (state, input): (Type, _) = match (name.as_str(), guard) {
            ("count", guard) if !call.is_distinct => (
                Sum(Type::Int).into(),
                guard.map_or(Expr::from_int(1), |has_attributes| has_attributes.convert_to(&Type::Int)),
            ),
            // A row that lacks an attribute contributes no item.
            (_, Some(has_attributes)) => {
                let items = Expr::call_infallible(
                    |_, args| Value::new_list(args[0].to::<bool>().then(|| args[1].clone())),
                    [has_attributes, input],
                    ty.clone().into_list(),
                );
                (if call.is_distinct { ty.into_set() } else { ty.into_bag() }, items)
            }
            // `MinAccum<DOUBLE>` starts at the largest finite value, which would hide infinity and NaN. A minimum or
            // maximum over an accumulator type starts empty.
            ("min", _) if matches!(ty, Type::Float | Type::Double) => (Min(Sum(ty).into()).into(), input),
            ("max", _) if matches!(ty, Type::Float | Type::Double) => (Max(Sum(ty).into()).into(), input),
            ("min", _) => (Min(ty).into(), input),
            ("max", _) => (Max(ty).into(), input),
            _ if call.is_distinct => (ty.into_set(), input),
            ("sum", _) => (Sum(ty).into(), input),
            ("avg", _) => (Avg.into(), input),
            _ => (ty.into_bag(), input),
        };
        let aggregate_state = aggregation.read_component(1, aggregation.aggregates.len(), state.clone());
        aggregation.aggregates.push((state, input));
        if aggregate_state.ty.as_accumulator().is_some() {
            return Ok(aggregate_state.to_accumulator_value().to_accumulator_value());
        }
        let aggregate_state =
            if name == "avg" { aggregate_state.convert_to(&Type::Double.into_bag()) } else { aggregate_state };
        arguments.insert(0, aggregate_state);
        let (signature, implementation): &(_, FunctionImpl) = &find_overloads(&name)[0];
        let Some((types, result_type)) =
            signature.match_arguments(&arguments.iter().map(|argument| &argument.ty).collect::<Vec<_>>())
        else {
            fail!(call.name.span, "The arguments do not match {signature}.")
        };
        Ok(Expr::new(
            Op::Call(*implementation),
            arguments.into_iter().zip(&types).map(|(argument, ty)| argument.convert_to(ty)).collect::<Vec<_>>(),
            result_type,
        ))
    }
}
