//! Commands about users, roles and secrets.

use super::{Node, Result};
use crate::ast::AccountCommand;
use crate::grammar::Rule;

pub(crate) fn build_account_command(node: Node<'_>) -> Result<AccountCommand> {
    use AccountCommand::*;
    let get_texts = |rule| node.get_names(rule).into_iter().map(|name| name.text);
    let mut names = get_texts(Rule::account_name);
    let get_password = || node.last_child().to_name().text;
    Ok(match node.rule() {
        Rule::create_user => CreateUser { name: node.get_name(Rule::account_name).text, password: get_password() },
        Rule::alter_password => AlterPassword { user: names.next(), password: get_password() },
        Rule::drop_user => DropUsers(names.collect()),
        Rule::show_user => ShowUsers,
        Rule::grant_role if node.has_child(Rule::kw_grant) && node.has_child(Rule::kw_from) => {
            return Err(node
                .get_child(Rule::kw_from)
                .create_diagnostic("GRANT takes TO. To remove a role, use REVOKE ... FROM."));
        }
        Rule::grant_role => {
            let (role, graph) = (node.get_name(Rule::word).text, get_texts(Rule::word).nth(1));
            Grant { is_revoke: node.has_child(Rule::kw_revoke), role, graph, users: names.collect() }
        }
        Rule::create_secret => CreateSecret(names.next()),
        Rule::drop_secret => DropSecrets(names.collect()),
        Rule::show_secret => ShowSecrets,
        unexpected_rule => unreachable!("{unexpected_rule:?} is not an account command"),
    })
}
