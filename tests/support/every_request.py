"""A table, and one request of every kind, for tests of the log and of recordings."""

from botocore.exceptions import ClientError

SECRET = "73313373"  # It stands wherever a value that is no key can.


def key(pk, sk):
    return {"pk": {"S": pk}, "sk": {"S": sk}}


def create_orders(client, name="orders"):
    def schema(partition):
        return [
            {"AttributeName": partition, "KeyType": "HASH"},
            {"AttributeName": "sk", "KeyType": "RANGE"},
        ]

    index = {"KeySchema": schema("status"), "Projection": {"ProjectionType": "ALL"}}
    client.create_table(
        TableName=name,
        BillingMode="PAY_PER_REQUEST",
        KeySchema=schema("pk"),
        AttributeDefinitions=[
            {"AttributeName": each, "AttributeType": "S"} for each in ("pk", "sk", "status")
        ],
        GlobalSecondaryIndexes=[{"IndexName": "by_status", **index}],
    )


def every_kind_of_request(client):
    """Returns, for each, the kinds of its actions and the units that its answer reported."""
    secret, table = {"S": SECRET}, {"TableName": "orders"}
    a, b, c, d = (table | {"Key": key("ann", each)} for each in "abcd")
    item = key("ann", "a") | {"note": secret, "status": {"S": "open"}, "m": {"M": {SECRET: secret}}}
    values = {"ExpressionAttributeValues": {":v": secret}}
    update = {"UpdateExpression": "SET note = :v", **values}
    differs = {"note": {"ComparisonOperator": "NE", "AttributeValueList": [secret]}}
    is_ann = {"pk": {"ComparisonOperator": "EQ", "AttributeValueList": [{"S": "ann"}]}}
    where = "WHERE pk = 'ann' AND sk = 'a'"
    actions = [
        {"Put": table | {"Item": item}},
        {"Update": b | update},
        {"Delete": c},
        {"ConditionCheck": d | {"ConditionExpression": "note <> :v", **values}},
    ]
    writes = [{"PutRequest": {"Item": item}}, {"DeleteRequest": {"Key": c["Key"]}}]
    change = {"Statement": f"UPDATE orders SET n = {SECRET} SET s = <<'{SECRET}'>> {where}"}
    select = {"Statement": f"SELECT * FROM orders {where} -- {SECRET}"}
    insert = f"INSERT INTO orders VALUE {{'pk': 'bo', 'sk': 'a', 'n': ?, 'm': {{'{SECRET}': 1}}}}"
    token = {"TransactItems": actions, "ClientRequestToken": SECRET}
    done = []
    for operation, request, kinds in [
        ("put_item", table | {"Item": item, "Expected": differs}, "put"),
        ("update_item", a | update, "update"),
        ("update_item", a | {"AttributeUpdates": {"note": {"Value": secret}}}, "update"),
        ("update_item", a | {"UpdateExpression": f"SET note = '{SECRET}'"}, ""),
        ("delete_item", b, "delete"),
        ("get_item", a | {"AttributesToGet": ["note"]}, "get"),
        ("query", table | {"KeyConditions": is_ann, "QueryFilter": differs}, "query"),
        ("scan", table | {"FilterExpression": "note = :v", **values}, "scan"),
        ("scan", table | {"IndexName": "by_status", "ScanFilter": differs}, "scan"),
        ("batch_write_item", {"RequestItems": {"orders": writes}}, "put delete"),
        ("batch_get_item", {"RequestItems": {"orders": {"Keys": [a["Key"], b["Key"]]}}}, "get get"),
        ("transact_write_items", token, "put update delete check"),
        ("transact_write_items", token, "get get get get"),
        ("transact_get_items", {"TransactItems": [{"Get": a}]}, "get"),
        ("execute_statement", {"Statement": insert, "Parameters": [secret]}, "put"),
        ("execute_statement", change, "update"),
        ("execute_statement", select, "query"),
        ("execute_statement", {"Statement": "SELECT * FROM orders WHERE pk IN ['ann', 'bo']"}, "query query"),
        ("execute_statement", {"Statement": f"SELECT * FROM orders WHERE note = '{SECRET}'"}, "scan"),
        ("execute_statement", {"Statement": f"SELEKT x{SECRET}"}, ""),
        ("batch_execute_statement", {"Statements": [{"Statement": f"x{SECRET}"}, select]}, "get"),
        ("execute_transaction", {"TransactStatements": [change]}, "update"),
        ("execute_transaction", {"TransactStatements": [select]}, "get"),
    ]:  # fmt: skip
        try:
            answer = getattr(client, operation)(**request, ReturnConsumedCapacity="TOTAL")
            paid = answer["ConsumedCapacity"]
        except ClientError:
            paid = []
        paid = paid if isinstance(paid, list) else [paid]
        done.append((kinds.split(), sum(each["CapacityUnits"] for each in paid)))
    return done
