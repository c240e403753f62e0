Parameters:
  Stage: {Type: String, Default: dev}
  Recover: {Type: String, Default: True}
Mappings:
  Sizes:
    dev: {write: 5}
    prod: {write: 500}
Conditions:
  Recovers: !Equals [!Ref Recover, "true"]
  IsProd: !And [!Condition Recovers, !Not [!Equals [!Ref Stage, dev]]]
Resources:
  Orders:
    Type: AWS::DynamoDB::Table
    Properties:
      TableName: !Sub orders-${Stage}
      AttributeDefinitions:
        - {AttributeName: id, AttributeType: S}
        - {AttributeName: état, AttributeType: N}
      KeySchema:
        - {AttributeName: id, KeyType: HASH}
      ProvisionedThroughput: &units
        ReadCapacityUnits: "5"
        WriteCapacityUnits: !FindInMap [Sizes, !Ref Stage, write]
      GlobalSecondaryIndexes:
        - IndexName: by_state
          KeySchema: [{AttributeName: état, KeyType: HASH}]
          Projection: {ProjectionType: KEYS_ONLY}
          ProvisionedThroughput: {<<: *units, ReadCapacityUnits: 2}
      TableClass: !If [IsProd, STANDARD, !Ref AWS::NoValue]
      TimeToLiveSpecification: {AttributeName: expires, Enabled: true}
      PointInTimeRecoverySpecification:
        PointInTimeRecoveryEnabled: !If [Recovers, true, false]
      Tags: [{Key: account, Value: !Ref AWS::AccountId}]
  Writes:
    Type: AWS::ApplicationAutoScaling::ScalableTarget
    Properties:
      ResourceId: !Join [/, [table, !Ref Orders, index, by_state]]
      ScalableDimension: dynamodb:index:WriteCapacityUnits
      MinCapacity: 5
      MaxCapacity: 900
      RoleARN: !GetAtt Role.Arn
  Tracking:
    Type: AWS::ApplicationAutoScaling::ScalingPolicy
    Properties:
      ScalingTargetId: !Ref Writes
      TargetTrackingScalingPolicyConfiguration: {TargetValue: 60}
