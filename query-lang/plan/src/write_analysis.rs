//! Determines whether a query call can write, and so must take the write lock before it reads.

use oncilla_algorithms::ParameterKind;
use oncilla_functions::FunctionImpl;
use oncilla_storage::Value;

use super::{Block, Expr, Op, Plan, Select, Statement, VirtualEdges};

/// Supplies the information that is available before execution.
pub trait ConstantResolver {
    /// The value of an expression that reads only parameters, if they are known.
    fn resolve_constant(&self, expr: &Expr) -> Option<Value>;
    /// Whether the query called `name` can write.
    fn query_may_write(&self, name: &str) -> bool;
}

impl Plan {
    /// Whether the query can write to the graph. Ignores the branches that the arguments in `resolver` make
    /// unreachable.
    pub fn may_write(&self, resolver: &dyn ConstantResolver) -> bool {
        WriteAnalyzer { plan: self, is_in_clause: false, resolver }.block_may_write(&self.body)
    }

    /// As [`Plan::may_write`], for the clauses of one SELECT.
    pub fn select_may_write(&self, select: &Select, resolver: &dyn ConstantResolver) -> bool {
        select
            .clause_blocks()
            .any(|block| WriteAnalyzer { plan: self, is_in_clause: true, resolver }.block_may_write(block))
    }
}

#[derive(Clone, Copy)]
struct WriteAnalyzer<'a> {
    plan: &'a Plan,
    is_in_clause: bool,
    resolver: &'a dyn ConstantResolver,
}

impl WriteAnalyzer<'_> {
    fn block_may_write(self, block: &Block) -> bool {
        oncilla_storage::ensure_stack(|| block.iter().any(|statement| self.statement_may_write(statement)))
    }

    fn statement_may_write(self, statement: &Statement) -> bool {
        let is_select = matches!(statement, Statement::Body(body) if matches!(**body, super::BodyStatement::Select(_)));
        let inner_analyzer = Self { is_in_clause: self.is_in_clause || is_select, ..self };
        if statement
            .get_expressions()
            .into_iter()
            .flat_map(Expr::iter_descendants)
            .any(|expr| inner_analyzer.operation_may_write(expr))
        {
            return true;
        }
        let Statement::If(branches, else_block) = statement else {
            return statement.get_blocks().into_iter().any(|block| inner_analyzer.block_may_write(block));
        };
        for (condition, block) in branches {
            match self.try_resolve_constant(condition).map(|value| value.to()) {
                Some(true) => return self.block_may_write(block),
                None if self.block_may_write(block) => return true,
                _ => {}
            }
        }
        self.block_may_write(else_block)
    }

    fn operation_may_write(self, expr: &Expr) -> bool {
        match &expr.op {
            Op::Insert(_) => {
                !self.try_resolve_constant(&expr.args[0]).is_some_and(|name| self.is_virtual(name.as_str()))
            }
            Op::Call(FunctionImpl::Write(_)) => true,
            Op::Query(name) => self.resolver.query_may_write(name),
            Op::Algorithm(signature, _) => signature.parameters.iter().zip(&expr.args).any(|(parameter, argument)| {
                let is_destination_set =
                    |name: Value| !name.as_str().is_empty() || name.is_null() && parameter.default.is_some();
                parameter.kind == ParameterKind::Destination
                    && self.try_resolve_constant(argument).is_none_or(is_destination_set)
            }),
            _ => false,
        }
    }

    fn is_virtual(self, name: &str) -> bool {
        let contains_type_name =
            |edges: &VirtualEdges| edges.types.iter().any(|&id| edges.schema.get_edge_type(id).name == name);
        self.plan.virtual_edges.as_ref().is_some_and(contains_type_name)
    }

    fn try_resolve_constant(self, expr: &Expr) -> Option<Value> {
        let parameter_slot_count = 2 * self.plan.signature.parameters.len();
        let is_resolvable = |subexpression: &Expr| match subexpression.op {
            Op::Variable(slot) => !self.is_in_clause && slot < parameter_slot_count,
            Op::OuterVariable(slot) => slot < parameter_slot_count,
            Op::Edge(_) | Op::Accumulator { .. } | Op::Attribute { .. } | Op::InitialValue | Op::Call(_) => false,
            _ => true,
        };
        (expr.is_pure() && expr.iter_descendants().all(is_resolvable)).then(|| self.resolver.resolve_constant(expr))?
    }
}
