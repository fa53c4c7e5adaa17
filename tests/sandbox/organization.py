"""An AWS Organization: its accounts and units, their roles, and the regions that they have enabled.

The sandbox's own account is the management account. Until a member is added, moto answers STS.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import timedelta
from fnmatch import fnmatchcase

from sandbox.calls import ACCOUNT, AwsError, Call, Caller, Json
from sandbox.service import Tags, tag_list

ROOT_ID = "r-sand"
PAGE_SIZE = 20
DEFAULT_REGIONS = ("eu-central-1", "eu-west-1", "us-east-1", "us-west-2")
#: These exist only in the sandbox's own account.
HUB_SERVICES = ("dynamodb", "sns", "sqs")


def trust(principal_arn: str) -> Json:
    """A trust policy for the roles of one account whose ARNs match a pattern."""
    account_root = f"arn:aws:iam::{principal_arn.split(':')[4]}:root"
    statement = {
        "Effect": "Allow",
        "Principal": {"AWS": account_root},
        "Action": "sts:AssumeRole",
        "Condition": {"ArnLike": {"aws:PrincipalArn": principal_arn}},
    }
    return {"Statement": [statement]}


@dataclass
class Role:
    trust_policy: Json
    tags: Tags = field(default_factory=dict)
    may_write: bool = True
    external_id: str | None = None  # that the trust policy requires

    def trusts(self, caller: Caller) -> bool:
        """Only `Allow` statements with an `ArnLike` condition, or none, are modelled."""
        identities = (caller.role_arn, f"arn:aws:iam::{caller.account}:root")
        for statement in self.trust_policy["Statement"]:
            condition = statement.get("Condition", {"ArnLike": {"aws:PrincipalArn": "*"}})
            matches = fnmatchcase(caller.role_arn, condition["ArnLike"]["aws:PrincipalArn"])
            if statement["Principal"].get("AWS") in identities and matches:
                return bool(statement["Effect"] == "Allow")
        return False


@dataclass
class Account:
    id: str
    name: str
    parent: str = ROOT_ID
    state: str = "ACTIVE"
    regions: set[str] = field(default_factory=lambda: set(DEFAULT_REGIONS))
    roles: dict[str, Role] = field(default_factory=dict)


class Organization:
    def __init__(self, issue_key: Callable[[Caller], str]) -> None:
        self._issue_key = issue_key
        self.accounts = {ACCOUNT: Account(ACCOUNT, "management")}
        self.units: dict[str, str] = {}  # the parent of each
        self._handlers: Mapping[str, Callable[[Call], Json]] = {
            "ec2:DescribeRegions": self._describe_regions,
            "iam:ListRoleTags": self._list_role_tags,
            "organizations:DescribeAccount": self._describe_account,
            "organizations:ListAccounts": self._list_accounts,
            "organizations:ListAccountsForParent": self._list_accounts,
            "organizations:ListOrganizationalUnitsForParent": self._list_units,
            "sts:AssumeRole": self._assume_role,
            "sts:GetCallerIdentity": self._get_caller_identity,
        }

    @property
    def has_members(self) -> bool:
        return len(self.accounts) > 1

    def add_unit(self, parent: str = ROOT_ID) -> str:
        unit = f"ou-sand-{len(self.units) + 1:08}"
        self.units[unit] = parent
        return unit

    def add_account(self, name: str = "", parent: str = ROOT_ID, state: str = "ACTIVE") -> Account:
        """The account has no role yet."""
        number = str(200_000_000_000 + len(self.accounts))
        self.accounts[number] = Account(number, name or f"account-{number}", parent, state)
        return self.accounts[number]

    def authorize(self, call: Call) -> None:
        """Raises the error with which AWS refuses a call before a service handles it."""
        if not self.has_members:
            return
        caller, account = call.caller, self.accounts[call.caller.account]
        if call.region not in account.regions and call.service not in ("iam", "organizations"):
            codes = {"ec2": "AuthFailure", "sts": "InvalidClientTokenId"}
            code = codes.get(call.service, "UnrecognizedClientException")
            raise AwsError(code, "The security token included in the request is invalid.", 403)
        if not caller.is_assumed:
            _find_table(call)
            return
        role = account.roles.get(caller.role)
        topic = role and role.tags.get("remediator:topic")
        if topic and (call.name, call.params.get("TopicArn")) == ("sns:Publish", topic):
            return
        is_elsewhere = call.service in (*HUB_SERVICES, "organizations")
        if not role or is_elsewhere or (call.is_write and not role.may_write):
            message = f"User: {caller.arn} is not authorized to perform: {call.name}"
            raise AwsError("AccessDenied", message, 403)

    def answer(self, call: Call) -> Json | None:
        """`None` for a call that another part of the sandbox answers."""
        if call.service == "organizations" and not self.has_members:
            message = "Your account is not a member of an organization."
            raise AwsError("AWSOrganizationsNotInUseException", message)
        handler = self._handlers.get(call.name)
        return handler(call) if handler and self.has_members else None

    def _assume_role(self, call: Call) -> Json:
        arn, session = call.params["RoleArn"], call.params["RoleSessionName"]
        account, name = self.accounts.get(arn.split(":")[4]), arn.rpartition("/")[2]
        role = account.roles.get(name) if account and account.state == "ACTIVE" else None
        if not re.fullmatch(r"[\w+=,.@-]{2,64}", session, re.ASCII):
            raise AwsError("ValidationError", "The value at 'roleSessionName' is invalid.")
        has_id = role and role.external_id in (None, call.params.get("ExternalId"))
        if not (account and role and has_id and role.trusts(call.caller)):
            message = (
                f"User: {call.caller.arn} is not authorized to perform: sts:AssumeRole "
                f"on resource: {arn}"
            )
            raise AwsError("AccessDenied", message, 403)
        if call.params.get("DurationSeconds", 0) > 3600:
            message = "The requested DurationSeconds exceeds the 1 hour limit for role chaining."
            raise AwsError("ValidationError", message)
        # The new caller shares the list of calls, so a run shows its calls in every account.
        assumed = replace(
            call.caller, role=name, session=session, account=account.id, path="/", is_assumed=True
        )
        assumed.mode = assumed.mode if role.may_write else "observe"
        credentials = {
            "AccessKeyId": self._issue_key(assumed),
            "SecretAccessKey": "sandbox",
            "SessionToken": "sandbox",
            "Expiration": call.time + timedelta(hours=1),
        }
        user = {"Arn": assumed.arn, "AssumedRoleId": f"AROASANDBOX:{session}"}
        return {"Credentials": credentials, "AssumedRoleUser": user}

    def _get_caller_identity(self, call: Call) -> Json:
        return {"Account": call.caller.account, "Arn": call.caller.arn, "UserId": "AROASANDBOX"}

    def _list_role_tags(self, call: Call) -> Json:
        role = self.accounts[call.caller.account].roles.get(call.params["RoleName"])
        if not role:
            raise AwsError("NoSuchEntity", "The role cannot be found.", 404)
        return {"Tags": tag_list(role.tags), "IsTruncated": False}

    def _describe_regions(self, call: Call) -> Json:
        enabled = sorted(self.accounts[call.caller.account].regions)
        return {"Regions": [{"RegionName": name} for name in enabled]}

    def _describe_account(self, call: Call) -> Json:
        account = self.accounts.get(call.params["AccountId"])
        if not account:
            raise AwsError(
                "AccountNotFoundException", "You specified an account that doesn't exist."
            )
        return {"Account": {"Id": account.id, "Name": account.name, "State": account.state}}

    def _list_accounts(self, call: Call) -> Json:
        parent = self._parent(call)
        listed = (each for each in self.accounts.values() if parent in (None, each.parent))
        accounts = ({"Id": each.id, "Name": each.name, "State": each.state} for each in listed)
        return _page("Accounts", accounts, call.params)

    def _list_units(self, call: Call) -> Json:
        parent = self._parent(call)
        units = (
            {"Id": unit, "Name": unit} for unit, above in self.units.items() if above == parent
        )
        return _page("OrganizationalUnits", units, call.params)

    def _parent(self, call: Call) -> str | None:
        parent: str | None = call.params.get("ParentId")
        if parent not in (None, ROOT_ID, *self.units):
            raise AwsError("ParentNotFoundException", "You specified a parent that doesn't exist.")
        return parent


def _find_table(call: Call) -> None:
    """A table's name is looked up in the caller's account, and an ARN only in its own region."""
    if call.service != "dynamodb" or not call.caller.is_product:
        return
    for table in call.params.get("RequestItems") or [call.params["TableName"]]:
        here = f"arn:aws:dynamodb:{call.region}:"
        if not (table.startswith(here) if ":" in table else call.caller.account == ACCOUNT):
            raise AwsError("ResourceNotFoundException", "Requested resource not found")


def _page(key: str, items: Iterable[Json], params: Json) -> Json:
    """AWS can return an empty page that has a next token. Here the first page is always empty."""
    limit = params.get("MaxResults", PAGE_SIZE)
    if limit > PAGE_SIZE:
        raise AwsError("InvalidInputException", "MaxResults exceeds the maximum of 20.")
    if "NextToken" not in params:
        return {key: [], "NextToken": "0"}
    start, listed = int(params["NextToken"]), list(items)
    more = {"NextToken": str(start + limit)} if start + limit < len(listed) else {}
    return {key: listed[start : start + limit], **more}
